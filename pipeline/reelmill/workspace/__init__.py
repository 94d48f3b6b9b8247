"""A config and its store, opened together: its samples, its keys, and reading its streams."""
