"""TensorFlow functions that have no builtin, and convert to several."""
