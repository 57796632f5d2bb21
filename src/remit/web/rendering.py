"""Templates to responses."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import Response

from remit.model import wording
from remit.model.ids import short
from remit.model.text.safe_text import printable, visible
from remit.model.wording import steps_of
from remit.web import texts, times
from remit.web.assets import asset_url
from remit.web.markdown import markdown
from remit.web.messages import render_message

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def _shown(value: Any) -> Any:
    """Whatever a template prints has its hidden characters spelt out, and is then escaped."""
    return (
        "" if value is None else visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value
    )


_templates = Environment(
    loader=PackageLoader("remit.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(asset=asset_url)
_templates.filters.update(
    ago=times.ago,
    moment=times.moment,
    in_zone=times.in_zone,
    counted=wording.counted,
    detail=wording.detail_of,
    took=wording.took,
    usage=wording.usage,
    sandbox=wording.sandbox,
    short=short,
    printable=printable,
    markdown=markdown,
    message=render_message,
    output=texts.output,
    typed=texts.typed,
    steps=steps_of,
    allows=texts.allows,
    triggers=texts.triggers,
    cents=texts.cents,
)


def html(template: str, status: int = 200, **values: Any) -> Response:
    page = _templates.get_template(template).render(values).encode(errors="replace")
    return Response(page, status, {"Content-Security-Policy": _POLICY}, "text/html")
