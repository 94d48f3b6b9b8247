"""Finding the files that samples are made of."""
