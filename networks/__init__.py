"""Load a user's whole model and its data, and cut it into cases."""
