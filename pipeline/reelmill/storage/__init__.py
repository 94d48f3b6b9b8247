"""Files that lie in a bucket or on the web, behind the calls of `Path`."""
