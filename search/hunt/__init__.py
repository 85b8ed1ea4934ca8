"""Search beyond the grids for cases that a back end gets wrong."""
