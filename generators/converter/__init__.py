"""The source of cases that goes through TensorFlow and its converter."""
