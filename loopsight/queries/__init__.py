"""The one way to ask about stored runs, served by a store or by a server."""
