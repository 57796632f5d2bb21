"""Review warns of a reference to a parameter that would give no value."""

import pytest

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"shell": "echo {{city}}"}, 'Nothing replaces {{city}} in its `shell`. Write "$REMIT_PARAM_CITY".'),
        ({"shell": "true", "verify": "test -f '${{ inputs.city }}'"}, "${{ inputs.city }} in its `verify`"),
        ({"prompt": "Visit {{ city }}.", "model": "ollama:any"}, "Nothing replaces {{ city }} in its `prompt`."),
        ({"shell": 'echo "${REMIT_PARAM_TOWN}"'}, "uses $REMIT_PARAM_TOWN, which no parameter fills"),
        ({"shell": "echo $REMIT_PARAM_city"}, "It has REMIT_PARAM_CITY."),
        ({"shell": "echo $REMIT_PARAM_CITY ${REMIT_PARAM_TOWN:-Rome} '{{name}}' '{{.city}}'"}, None),
    ],
)
def test_a_reference_that_gives_no_value(world, keys, warning):
    world.apply(job=keys | {"parameters": {"city": "Oslo"}})
    [review] = build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms()))
    found = [text for text in review.warnings if "replaces" in text or "no parameter" in text]
    assert [warning in text for text in found] == ([True] if warning else [])
