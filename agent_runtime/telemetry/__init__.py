"""From events to OpenTelemetry spans, and from there to a collector."""
