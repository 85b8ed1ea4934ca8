"""The source that writes models itself, without TensorFlow or the converter."""
