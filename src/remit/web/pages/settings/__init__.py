"""The settings page. Each section is a module here and a template in `templates/settings`; `page` joins them."""

from remit.web.pages.settings import channels, deliveries, halt, pairings, people, secrets, tokens
from remit.web.pages.settings.page import router

__all__ = ["channels", "deliveries", "halt", "pairings", "people", "router", "secrets", "tokens"]
