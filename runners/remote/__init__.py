"""Reach a runtime that lives elsewhere: in another process, on a device, or offline."""
