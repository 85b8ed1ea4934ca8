"""Write a failing case as a folder for a bug report."""
