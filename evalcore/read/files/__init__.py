"""Open an input, and parse its bytes into JSON values or rows."""
