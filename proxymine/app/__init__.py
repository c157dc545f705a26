"""The local page. It asks questions, runs the command that the answers spell out, and shows its report."""
