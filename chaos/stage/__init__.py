"""The fleet under test, and its network."""
