"""Steps in a fixed order over a typed state."""
