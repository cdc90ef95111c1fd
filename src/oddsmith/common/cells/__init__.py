"""Cells as people type them, read as numbers, dates, categories or ids."""
