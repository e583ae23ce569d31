"""What an attempt observed, and what follows from it."""
