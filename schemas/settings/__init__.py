"""The sections of oddsmith.toml, apart from the data contract."""
