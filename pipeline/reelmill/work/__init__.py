"""Getting a plan's jobs done: their order, their pieces, one pass over a file, and the account of it."""
