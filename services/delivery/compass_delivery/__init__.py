"""The Celery workers that route posts, replay what is owed and call webhooks."""
