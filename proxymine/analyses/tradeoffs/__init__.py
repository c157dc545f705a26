"""What a remedy costs, and whom."""
