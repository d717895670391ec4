"""Pair predictions with gold documents, and place each span in its text."""
