"""Sets up Jinja, and renders a template as an HTML response with a strict content security policy."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup
from starlette.responses import Response

from remit.model.ids import shorten_id
from remit.model.messages import wording
from remit.model.messages.last_lines import list_leading_lines
from remit.model.messages.next_start import describe_choice
from remit.model.messages.wording import describe_work_steps
from remit.model.outcome_advice import describe_outcome
from remit.model.text.changed_words import mark_changed_words
from remit.model.text.safe_text import escape_invisible, make_printable
from remit.web import filters, times
from remit.web.assets import asset_url
from remit.web.markdown import markdown
from remit.web.messages import render_message

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def _reveal_hidden_characters(value: Any) -> Any:
    """Spell out the hidden characters in whatever a template prints, before Jinja escapes it. None prints nothing."""
    return (
        ""
        if value is None
        else escape_invisible(value)
        if isinstance(value, str) and not isinstance(value, Markup)
        else value
    )


@pass_context
def _render_message(context: Context, message: str, **options: Any) -> Markup:
    return render_message(message, zone=times.get_zone(context), **options)


_templates = Environment(
    loader=PackageLoader("remit.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_reveal_hidden_characters,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(asset=asset_url)
_templates.filters.update(
    ago=times.ago,
    from_now=times.from_now,
    dated=times.dated,
    moment=times.moment,
    choice=describe_choice,
    in_zone=times.in_zone,
    counted=wording.format_count,
    detail=wording.describe_audit_detail,
    took=wording.format_run_duration,
    usage=wording.describe_usage,
    answering_models=wording.list_answering_models,
    sandbox=wording.describe_sandbox,
    changed_words=mark_changed_words,
    combined=filters.combine_choices,
    short=shorten_id,
    printable=make_printable,
    markdown=markdown,
    message=_render_message,
    happened=describe_outcome,
    leading_lines=list_leading_lines,
    output=filters.output,
    verbatim=filters.verbatim,
    steps=describe_work_steps,
    allows=filters.allows,
    triggers=filters.triggers,
    cents=filters.dollars_and_cents,
)


def render_html(template: str, status: int = 200, **values: Any) -> Response:
    page = _templates.get_template(template).render(values).encode(errors="replace")
    return Response(page, status, {"Content-Security-Policy": _CONTENT_SECURITY_POLICY}, "text/html")
