"""But-for analysis under a causal graph that the user supplies."""
