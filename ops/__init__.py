"""The catalogue: declarations of op sets, in a folder for each family of operators."""
