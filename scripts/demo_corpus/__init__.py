"""The synthetic demo corpus, and the small detector that is run on it."""
