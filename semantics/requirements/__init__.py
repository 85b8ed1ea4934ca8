"""What each kernel must get right, each with a way to get it wrong. Start at `catalogue.py`."""
