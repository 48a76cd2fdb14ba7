"""What a call may do without asking."""
