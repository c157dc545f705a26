"""Where a gap is: inside the segments that the user names, and in those that a search finds. None raises a flag."""
