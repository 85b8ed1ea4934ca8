"""What a suite is made of: case ids, cases, results and known-bug rules."""
