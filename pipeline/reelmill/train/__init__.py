"""Training from the store. Importing this package loads no torch."""
