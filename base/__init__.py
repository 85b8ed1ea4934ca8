"""What any program needs: errors, whole files, workers. It knows nothing of TFLite."""
