"""Assertions: what an agent did, judged from its trace."""

from perdure.scoring.assertions.assertion import Finding
from perdure.scoring.assertions.rules import ASSERTIONS, Rules, decide, judge

__all__ = ["ASSERTIONS", "Finding", "Rules", "decide", "judge"]
