"""Reading archives as they are published. No member's name is ever used as a path on disk."""
