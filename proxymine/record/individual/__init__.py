"""What a record stores of the audit of similar people: the results, and the options behind them."""
