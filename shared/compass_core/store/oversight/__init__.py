"""What owners and operators see of delivery, and how they step in."""
