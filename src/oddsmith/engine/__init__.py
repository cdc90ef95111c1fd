"""Read, check, score and decide applicants: one of them or a million, with no store."""
