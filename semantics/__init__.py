"""Decide whether an output is right: how far a correct kernel may be off, and the comparison."""
