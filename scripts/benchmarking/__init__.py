"""This package holds the corpus and the sections of scripts/benchmark.py."""
