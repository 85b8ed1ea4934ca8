"""Show suites and results as HTML pages. It decides nothing."""
