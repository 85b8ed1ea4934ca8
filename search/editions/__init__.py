"""Choose the cases of a new edition. An edition that is released is never chosen again."""
