"""`compass ops`: for operators, straight on the database."""
