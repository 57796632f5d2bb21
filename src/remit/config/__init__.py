"""Reads and checks `config.toml`, and looks up the models, channels and MCP servers that it makes available."""

from remit.config.live import LiveConfig
from remit.config.openclaw import OpenClaw
from remit.config.root import Config
from remit.config.sections import MOST_WORKERS, Retention

__all__ = ["MOST_WORKERS", "Config", "LiveConfig", "OpenClaw", "Retention"]
