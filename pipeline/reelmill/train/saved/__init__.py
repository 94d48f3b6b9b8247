"""A trained experiment's folder: writing it, reading it, and using it on new files."""
