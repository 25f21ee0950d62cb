"""The roles that run in child processes, so that they hold up neither ingest nor pages."""
