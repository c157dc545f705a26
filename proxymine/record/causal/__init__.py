"""What a record stores of the causal analyses: the results, and the options behind them."""
