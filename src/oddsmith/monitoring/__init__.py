"""Watching a model in use, and judging its challenger."""
