"""Prefect tasks: each reads Parquet, calls the library and returns a small reference."""
