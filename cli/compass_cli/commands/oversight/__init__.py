"""Commands that explain and hold delivery."""
