"""Teams, which are applied by the functions that serve each single change."""
