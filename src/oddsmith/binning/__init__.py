"""Divide each attribute into levels, weigh their evidence, and spot leaks of the outcome."""
