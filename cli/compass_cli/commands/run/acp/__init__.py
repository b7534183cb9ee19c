"""`compass run --acp`: a session of any agent that speaks the Agent Client Protocol."""
