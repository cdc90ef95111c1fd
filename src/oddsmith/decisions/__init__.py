"""From a PD to a lending decision: cut-offs, grades and their effect on groups."""
