"""schema."""

import json

from remit.cli.options import Json
from remit.manifest.schema import manifest_schema


def schema(as_json: Json = False) -> None:
    """It is JSON with or without --json. Save it beside your manifests: remit schema > remit.schema.json"""
    print(json.dumps(manifest_schema(), indent=2))
