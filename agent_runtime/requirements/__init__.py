"""Rules that narrow what an agent may do next."""
