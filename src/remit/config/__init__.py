"""Reads and checks `config.toml`, and looks up the models, channels and MCP servers that it makes available."""

from remit.config.live import LiveConfig
from remit.config.openclaw import OpenClawSection
from remit.config.root import Config
from remit.config.sections import MAX_WORKERS, RetentionSection

__all__ = ["MAX_WORKERS", "Config", "LiveConfig", "OpenClawSection", "RetentionSection"]
