"""Acks and turns, and what follows from them."""
