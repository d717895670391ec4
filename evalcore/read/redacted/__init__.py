"""Work out what a redacted text masks, by comparing it with its original."""
