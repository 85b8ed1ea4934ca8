"""Draw random graphs for a hunt, and describe those that fail."""
