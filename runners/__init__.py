"""Run suites on back ends, and judge each case."""
