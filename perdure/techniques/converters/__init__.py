"""Deterministic rewritings of a case's text. They chain."""
