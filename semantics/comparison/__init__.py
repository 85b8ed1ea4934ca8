"""Hold an output against the values that are accepted for it, and say how it differs."""
