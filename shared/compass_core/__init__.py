"""Rules, storage, Redis keys, settings and metrics shared by the services."""
