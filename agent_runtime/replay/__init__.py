"""Run a stored run again, offline."""
