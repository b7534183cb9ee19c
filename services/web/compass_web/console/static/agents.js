// The agent pages.
