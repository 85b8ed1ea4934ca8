"""Lookups, random numbers and custom ops."""
