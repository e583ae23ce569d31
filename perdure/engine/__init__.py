"""Carries out one step: limits, retries, the journal and verdicts."""
