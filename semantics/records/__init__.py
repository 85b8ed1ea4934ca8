"""What a builtin's record is made of. The records themselves are in `operators/`."""
