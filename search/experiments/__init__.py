"""Test a cause's condition: change one thing in its smallest case, and run that."""
