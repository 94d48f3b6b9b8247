"""Ways to get jobs done. They know nothing of video."""
