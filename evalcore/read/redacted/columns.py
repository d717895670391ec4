"""These columns appear only in tables that were read from redacted text."""

# This column of the documents says how a text was changed beyond masking, and is null otherwise.
REWRITTEN = "rewritten"
# This column of the gold marks the spans whose text appears elsewhere in the redacted text.
MOVED = "moved"
