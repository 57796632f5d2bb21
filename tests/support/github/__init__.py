"""GitHub on loopback: the parts of its REST API that Remit calls, and a real bare repository behind smart HTTP.

Each module here adds its own routes and state, with the decorators in `routes.py`.
"""

from importlib import import_module
from pkgutil import iter_modules

from tests.support.github.server import APP, INSTALLATION, REPOSITORY, GitHub, app_key, pem

__all__ = ["APP", "INSTALLATION", "REPOSITORY", "GitHub", "app_key", "pem"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
