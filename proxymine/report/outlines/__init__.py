"""Each ``OUTLINE`` lists the sections of one report. ``summary.OUTLINES`` says which command gets which."""
