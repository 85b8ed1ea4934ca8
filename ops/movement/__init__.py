"""Builtins that move, pick or repeat elements."""
