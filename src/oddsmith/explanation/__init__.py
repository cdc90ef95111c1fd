"""Explain one applicant: exactly, from the contributions, and approximately, by LIME."""
