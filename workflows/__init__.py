"""Deterministic orchestration: what runs next, and nothing else."""
