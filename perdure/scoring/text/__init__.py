"""Reads text through its disguises."""
