"""A project folder: its paths, model versions, registry and ledger."""
