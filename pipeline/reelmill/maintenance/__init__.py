"""Looking after a store: `verify`, `pack` and `gc`."""
