"""What agents spend, and the limits on it."""
