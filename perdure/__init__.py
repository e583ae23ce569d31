"""Durable security scans for LLM applications and agents."""
