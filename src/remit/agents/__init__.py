"""The coding agents that a task may name, as data: the built-in presets, and those that `config.toml` defines."""
