"""One step, from its cases to its outcome."""
