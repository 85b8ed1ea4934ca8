"""Keras 3's layers, which are what most people convert."""
