"""One attempt, from its technique to its verdict."""
