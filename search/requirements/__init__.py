"""Which requirements a suite has witnesses for, and the search for those that it lacks."""
