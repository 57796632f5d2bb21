"""`config.toml`, and the models and MCP servers that it makes available."""

from remit.config.live import LiveConfig
from remit.config.openclaw import OpenClaw
from remit.config.sections import MOST_WORKERS, Retention
from remit.config.whole import Config

__all__ = ["MOST_WORKERS", "Config", "LiveConfig", "OpenClaw", "Retention"]
