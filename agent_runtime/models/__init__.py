"""Chat models: one interface, served by LiteLLM or by your own class."""
