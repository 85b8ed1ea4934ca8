"""A file for each runtime, with all that we know of it. They need only NumPy and Python 3.10."""
