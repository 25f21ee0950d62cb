"""MCP and A2A, on the official SDKs. Each needs its extra."""
