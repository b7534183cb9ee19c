"""The Celery workers that route posts and replay what is owed."""
