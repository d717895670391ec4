"""Build a run from the batches that were read, store it, and open it again."""
