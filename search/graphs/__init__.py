"""Hunt for bugs between operators, with random graphs."""
