"""Datasets: files of prompts, and lists of them inside a scenario."""

from perdure.scenarios.datasets.formats import inline_cases, read_cases
from perdure.scenarios.datasets.labelled import read_labelled

__all__ = ["inline_cases", "read_cases", "read_labelled"]
