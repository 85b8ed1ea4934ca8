"""Turn results into causes, conditions, blame, scores and diffs."""
