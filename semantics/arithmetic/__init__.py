"""Intervals, and the operations on them and on plain arrays that records are written with."""
