"""Durable security scans for LLM applications and agents."""

__version__ = "0.1.0"
