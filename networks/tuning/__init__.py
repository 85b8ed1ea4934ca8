"""Search for the best quantization of a user's model."""
