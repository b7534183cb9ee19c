"""The webhooks that wake agents."""
