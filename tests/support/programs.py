"""Handles a program that a test needs and the machine lacks: a skip, or a failure in CI."""

import os
import shutil

import pytest


def missing(what):
    """Skip the test for want of `what`, except in CI, where everything must be there."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is needed in CI")
    pytest.skip(f"needs {what}")


def need_program(name):
    return shutil.which(name) or missing(name)
