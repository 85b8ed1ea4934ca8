"""Read, write and cut `.tflite` files."""
