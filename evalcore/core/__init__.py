"""The core computes what a set of predictions covers under a contract, and how certain that is.

Read the modules in this order:

- `tables` holds the input, and `scope` filters it.
- `axis` has the interval arithmetic, with which `index` places and matches the spans once.
- `contract` decides which predictions are active, and `outcomes` counts what those cover.
- `metrics` defines each metric as a ratio of those counts. A new metric goes there.
- `bounds` gives a ratio its confidence interval, and `estimates` does so for every slice.
- `evaluation` ties these together.
"""
