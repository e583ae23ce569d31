"""The search attributes that runs set, by what they hold. It imports nothing, for the embedded server's sake."""

SEARCH_ATTRIBUTES = {"scenario": "PerdureScenario", "target": "PerdureTarget", "outcome": "PerdureOutcome"}
