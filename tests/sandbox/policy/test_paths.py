"""Helpers for paths."""

import os

import pytest

from remit.sandbox.policy.paths import real_path


@pytest.mark.parametrize(
    "path",
    ["folder", "link", "link/file", "link/missing/x", "link/../folder", "dangling", "loop", "pipe", "gone/../link"],
)
def test_a_path_resolves_as_in_the_standard_library(tmp_path, path):
    (tmp_path / "folder/inner").mkdir(parents=True)
    (tmp_path / "folder/inner/file").touch()
    os.mkfifo(tmp_path / "pipe")
    for name, target in {"link": "folder/inner", "dangling": "folder/nothing", "loop": "loop"}.items():
        (tmp_path / name).symlink_to(target)
    assert real_path(f"{tmp_path}/{path}") == os.path.realpath(f"{tmp_path}/{path}")
