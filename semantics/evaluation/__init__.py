"""Apply the records to a whole model: what it means, and whether it is legal."""
