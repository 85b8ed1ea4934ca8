"""Load the op sets, send their cases to workers, and write the zips that have changed."""
