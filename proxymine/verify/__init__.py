"""Running a saved record again, and comparing the two."""
