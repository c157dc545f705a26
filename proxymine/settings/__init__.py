"""Every setting of a run, declared once, and how given values are checked."""
