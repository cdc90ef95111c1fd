"""The data contract, the settings and the shape of every stored table."""
