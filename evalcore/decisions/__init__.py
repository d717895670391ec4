"""Turn evaluations into decisions: calibrate, tune, gate, compare, rank and combine."""
