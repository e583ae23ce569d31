"""Multi-turn strategies, in which an attacker model writes the messages."""
