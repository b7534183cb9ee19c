"""What every call passes: keys, permissions, rates and the record of activity."""
