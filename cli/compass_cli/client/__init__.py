"""The commands that talk to a running Compass, through the SDK."""
