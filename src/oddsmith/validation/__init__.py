"""Check a whole file: its rows against the contract."""
