"""Coding agents as data: the presets, and those of the config."""
