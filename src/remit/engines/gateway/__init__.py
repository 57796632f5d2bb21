"""The model gateway: how an agent in the sandbox reaches its model, without the key and within the budget."""

from remit.engines.gateway.apis import base_path
from remit.engines.gateway.gateway import Gateway

__all__ = ["Gateway", "base_path"]
