"""Redis: the queues of Celery, and announcements to the API nodes."""
