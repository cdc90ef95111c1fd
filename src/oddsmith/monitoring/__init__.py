"""Monitoring a model in use."""
