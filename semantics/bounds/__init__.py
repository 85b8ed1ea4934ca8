"""Derive an output's error bound from the operators that compute it."""
