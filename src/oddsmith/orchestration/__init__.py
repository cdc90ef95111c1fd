"""Everything between oddsmith and a Prefect server."""
