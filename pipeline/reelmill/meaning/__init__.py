"""What stored rows show, in words: searching by text, and naming classes over time."""
