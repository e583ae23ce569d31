"""What every kind that is reached over HTTP shares."""
