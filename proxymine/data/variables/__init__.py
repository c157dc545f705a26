"""Columns that hold one fact between them: the dummies of a category, restatements, lookups and formulas."""
