"""The first step of a run: a table that has been read, and checked against the settings."""
