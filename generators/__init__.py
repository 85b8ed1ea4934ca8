"""Turn a point of a grid into a case in a zip. Start reading at `pipeline.py`."""
