"""Answers to questions about one evaluation, with a module for each question."""
