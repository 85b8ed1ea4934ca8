"""The frozen editions: their stored models and inputs, building one, and verifying a statement."""
