"""General utilities: errors, atomic files and worker pools. Nothing here knows TFLite."""
