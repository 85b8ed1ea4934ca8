"""What a back end declares that it supports, and whether a model lies inside that."""
