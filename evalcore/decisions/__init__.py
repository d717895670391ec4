"""From an evaluation to a decision: calibrate, tune, gate and compare."""
