"""Requests and the jobs of queues."""
