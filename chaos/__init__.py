"""Breaks a real fleet under load, and checks what its clients saw. See docs/inside/chaos.md."""
