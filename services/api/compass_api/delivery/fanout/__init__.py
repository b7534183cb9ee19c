"""What a node knows of the mail of its agents, and how that is kept true."""
