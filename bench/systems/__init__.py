"""The systems under test. Each hands every text sent to all its agents, which ack it."""
