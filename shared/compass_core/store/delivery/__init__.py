"""What agents are owed, who reads it, and when it is swept or removed."""
