"""Find likely annotation errors in the gold, and measure inter-annotator agreement."""
