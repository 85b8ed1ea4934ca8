"""Sets that write their models directly. Nothing here imports TensorFlow."""
