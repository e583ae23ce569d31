"""Evidence from OpenTelemetry: clients retrieve spans, the source waits for them, scorers judge."""
