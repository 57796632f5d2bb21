"""Turns manifests (YAML or JSON files of tasks), or one task's keys from a form or the API, into definitions.

`yaml_parser` parses a file, `keys` and `values` validate each key, and `builder` makes the definition. `reader` does
all that for one file, and `load_files` for many.
"""

from remit.manifest.load_files import LoadedManifests, read_manifests
from remit.manifest.reader import ProposedTask, read_keys

__all__ = ["LoadedManifests", "ProposedTask", "read_keys", "read_manifests"]
