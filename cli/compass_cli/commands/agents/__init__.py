"""Commands for agents and their tree."""
