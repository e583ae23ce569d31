"""The one send path: limits, budgets, retries and outages."""
