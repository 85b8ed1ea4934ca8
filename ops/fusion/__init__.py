"""Graphs whose operators the converter may fuse or fold."""
