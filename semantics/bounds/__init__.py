"""Bounds around one answer, for cases without a meaning: custom ops, and older zips."""
