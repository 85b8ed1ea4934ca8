"""StableHLO's builtins."""
