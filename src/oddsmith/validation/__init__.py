"""Judge each batch against the contract, and quarantine the rows that fail."""
