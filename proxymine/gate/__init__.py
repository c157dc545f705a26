"""The pre-deployment gate: its configuration, its baseline of reviewed findings, and its decision."""
