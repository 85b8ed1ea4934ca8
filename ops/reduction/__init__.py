"""Builtins that combine or rank elements."""
