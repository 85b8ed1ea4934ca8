"""Graphs of several operators: one description, which lowers to TensorFlow and to a `Builder`."""
