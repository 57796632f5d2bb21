import pytest

from remit.model.errors import BadInput
from tests.importers.conftest import SAMPLES

CLEAN = (SAMPLES / "openclaw.json").read_text(encoding="utf-8")


def test_however_it_was_saved(preview):
    for encoding in ("utf-8-sig", "utf-16"):
        assert (
            preview("openclaw", CLEAN.replace("\n", "\r\n").encode(encoding)).manifest == preview("openclaw").manifest
        )


def test_a_fault_of_the_whole_file_names_its_cause(preview):
    for content, cause in {
        f"```json\n{CLEAN}```": "Markdown",
        f"// mine\n{CLEAN}": "Remove the comments",
        '{"jobs": [{},\n]}': "comma after the last",
        '{"jobs":\u00a0[]}': "plain spaces",
        f"[plugins] loaded\n{CLEAN}": "printed before",
        "{}\n{}": "one list",
        CLEAN[:300]: "ends too soon",
        CLEAN.encode("latin-1"): "Line 13 is not UTF-8",
    }.items():
        with pytest.raises(BadInput, match=cause):
            preview.read("openclaw", content)
