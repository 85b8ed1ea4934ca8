"""The sources for PyTorch and JAX. `source.py` is what they have in common."""
