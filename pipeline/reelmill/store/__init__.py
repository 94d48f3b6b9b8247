"""The cache on disk. docs/store.md describes its format."""
