"""From stored streams and labels to batches for a model."""
