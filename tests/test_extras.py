"""A plain install has none of the extras, while the tests' environment has them all."""

import subprocess
import sys

IMPORT_WITHOUT_EXTRAS = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(["boto3", "botocore", "procrastinate", "psycopg"]))
import remit
for module in pkgutil.walk_packages(remit.__path__, "remit."):
    if not module.name.endswith("__main__") and ".migrations." not in module.name:
        try:
            importlib.import_module(module.name)
        except ModuleNotFoundError:
            print(module.name)
"""
NEED_AN_EXTRA = {
    "remit.scheduler.dispatch.distributed",
    "remit.scheduler.dispatch.listener",
    "remit.store.jobs",
    "remit.store.postgres",
    "remit.store.postgres_setup",
}


def test_only_the_modules_of_an_extra_need_it():
    failed = subprocess.check_output([sys.executable, "-c", IMPORT_WITHOUT_EXTRAS], text=True).split()
    assert set(failed) == NEED_AN_EXTRA
