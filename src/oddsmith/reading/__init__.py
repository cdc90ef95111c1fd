"""Read files as analysts save them, and type their cells."""
