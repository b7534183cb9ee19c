"""What an agent is owed and what to hand it next, with no I/O."""
