"""From videos to the store: plan the jobs, schedule them, and run each in a worker."""
