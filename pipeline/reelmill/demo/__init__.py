"""A small project that shows the whole job on drawn clips."""
