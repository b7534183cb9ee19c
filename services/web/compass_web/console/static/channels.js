// The channel pages.
