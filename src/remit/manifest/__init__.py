"""YAML, JSON or typed keys in; checked definitions out."""

from remit.manifest.load_files import Reading, read_manifests
from remit.manifest.reader import Proposal, read_keys

__all__ = ["Proposal", "Reading", "read_keys", "read_manifests"]
