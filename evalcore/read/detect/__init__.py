"""Recognise an input's format and fields, and return a plan for reading it."""
