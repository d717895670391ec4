"""Turn a record's list of spans, or its tagged tokens, into spans."""
