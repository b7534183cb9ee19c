"""Ways to do the work of many callers at once, and fairly."""
