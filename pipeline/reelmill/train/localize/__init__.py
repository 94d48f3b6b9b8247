"""Finding actions in untrimmed video, from video-level labels, points or segments."""
