"""What every subject uses: accounts, keys, access, presence and the event log."""
