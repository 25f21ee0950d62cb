"""Agents, and the loop that they share."""
