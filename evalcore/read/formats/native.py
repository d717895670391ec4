"""evalcore's own format: a list of spans, or of tagged tokens."""

from dataclasses import replace

from evalcore.read.files.json_documents import Object
from evalcore.read.spans.span_lists import SpanList
from evalcore.read.values import pick


class Native(SpanList):
    def instead(self, value: Object) -> SpanList | None:
        """A file may hold spans for one document and tokens for the next."""
        if self.tagged:
            return SPANS if pick(value, SPANS.lists) is not None else None
        return TOKENS.fitted(value)


SPANS = Native("native", is_fallback=True)
TRIPLES = replace(SPANS, triples=True)
# As Prodigy counts them.
TOKEN_RANGES = SpanList("native", "token-inclusive", start=("token_start",), end=("token_end",))
TOKENS = replace(SPANS, lists=("tokens", "heads"), tagged=True)
