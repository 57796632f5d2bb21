"""Checks of an installation, each with its fix. They change nothing, spend nothing and send no message."""
