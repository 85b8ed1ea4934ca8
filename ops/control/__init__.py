"""Control flow, and state that outlives an invocation."""
