"""The model that hints and placeholders name. A test fails once its provider has announced its retirement."""

EXAMPLE_MODEL = "anthropic:claude-sonnet-5-5"
