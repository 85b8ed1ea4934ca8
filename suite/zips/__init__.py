"""Write and read suites as zips, in our format and in upstream's."""
