"""How far apart the groups end up, which inputs carry that gap, and the few causes behind the findings."""
