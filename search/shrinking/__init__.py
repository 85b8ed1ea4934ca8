"""Find the smallest and plainest case that fails in the same way as a given one."""
