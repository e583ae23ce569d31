"""Datasets: files of prompts, and lists of them inside a scenario."""

from perdure.scenarios.datasets.formats import inline_cases, read_cases

__all__ = ["inline_cases", "read_cases"]
