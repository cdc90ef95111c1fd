"""Measures of ranking, calibration and stability."""
