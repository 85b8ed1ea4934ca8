"""What the author of an op set writes: sets, grids and domains of values."""
