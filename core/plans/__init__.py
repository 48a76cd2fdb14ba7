"""Plans, the states of their tasks, and the checks that prove them."""
