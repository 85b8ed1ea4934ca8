"""The sets of `--source torch`. They are imported only in the environment that has PyTorch."""
