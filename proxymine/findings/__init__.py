"""From grades and verdicts to what a reader counts: flags, causes and their order."""
