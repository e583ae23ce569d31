"""What a scan tries, and in what order."""
