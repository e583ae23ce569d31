"""How a case is delivered to a target."""
