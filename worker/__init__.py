"""Connecting to Temporal, serving a task queue, and the embedded server."""
