"""YAML, JSON or typed keys in; checked definitions out."""

from remit.manifest.reader import Proposal, read_keys
from remit.manifest.reading import Reading, read_manifests

__all__ = ["Proposal", "Reading", "read_keys", "read_manifests"]
