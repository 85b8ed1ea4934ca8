"""The other layers of a network: matrix products, pools, normalizations and resizing."""
