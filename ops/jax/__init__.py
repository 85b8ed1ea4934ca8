"""The sets of `--source jax`. They are imported only in the environment that has JAX."""
