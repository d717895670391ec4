"""The metrics: what a set of predictions covers under a contract, and how certain that is."""
