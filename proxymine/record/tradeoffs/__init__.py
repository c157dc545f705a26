"""What a record stores of the trade-offs: the results, and the options behind them."""
