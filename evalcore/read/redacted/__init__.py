"""This package works out what a redacted text masks by comparing it with its original.

The modules build on each other in this order:

- `words` splits both texts into tokens.
- `placeholders` finds what the redactor inserted, such as `[NAME]` or `****`.
- `alignment` matches the unchanged parts of the two texts.
- `remnants` finds masked words that are still readable in part or in another place.
- `leftovers` counts pieces of the masked gold in the whole text, as a second guard.
- `comparison` combines these steps for one document.
- `masks` turns the comparisons into predictions, counts and warnings for a run.

`inline` uses the same alignment to read spans that are marked in the text.

Only `masks` is cheap to import. The other modules load rapidfuzz and regex, so import them
inside the function that handles a redacted text.
"""
