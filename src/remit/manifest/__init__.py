"""YAML, JSON or typed keys in; checked definitions out."""

from remit.manifest.reader import Proposal, read_keys, read_manifest

__all__ = ["Proposal", "read_keys", "read_manifest"]
