"""What a run will test, fixed before anything is sent."""
