import subprocess
import sys

import pytest

from remit.engines.prices import TokenCounts, compute_cost, has_price
from remit.model.request import Endpoint, Price

LOCAL = "http://127.0.0.1:8080/v1"


@pytest.mark.parametrize(
    ("endpoint", "known"),
    [
        (Endpoint("anthropic", "anthropic", "claude-sonnet-4-5"), True),
        (Endpoint("openai", "openai-responses", "gpt-4o"), True),
        (Endpoint("google", "google", "gemini-2.5-flash"), True),
        (Endpoint("anthropic", "anthropic", "claude-sonnet-4-5", LOCAL), True),
        (Endpoint("deep", "openai-chat", "deepseek-chat", "https://api.deepseek.com/v1"), True),
        (Endpoint("local", "openai-chat", "mine", LOCAL, price=Price(0, 0)), True),
        (Endpoint("anthropic", "anthropic", "no-such-model"), False),
        (Endpoint("local", "openai-chat", "gpt-4o", LOCAL), False),
        (Endpoint("ollama", "openai-chat", "gemma3", LOCAL), False),
    ],
    ids=lambda value: f"{value.provider}:{value.model}" if isinstance(value, Endpoint) else None,
)
def test_a_price_is_known_only_where_it_is_known_who_charges_it(endpoint, known):
    assert has_price(endpoint) is known


def test_the_config_s_price_comes_before_the_list():
    endpoint = Endpoint("anthropic", "anthropic", "claude-sonnet-4-5", price=Price(1, 2))
    assert compute_cost(endpoint, TokenCounts(input=1_000_000, output=500_000)) == 2


def test_reading_and_writing_the_cache_have_their_own_rates():
    tokens = TokenCounts(input=100_000, output=1_000, cache_read=50_000, cache_write=40_000)
    dollars = (10_000 * 3 + 50_000 * 0.3 + 40_000 * 3.75 + 1_000 * 15) / 1e6
    assert compute_cost(Endpoint("anthropic", "anthropic", "claude-sonnet-4-5"), tokens) == pytest.approx(dollars)


def test_looking_up_a_price_does_not_load_the_agent():
    script = (
        "import sys; from remit.engines.prices import *\n"
        "print(has_price(Endpoint('openai', 'openai-chat', 'gpt-4o')), 'pydantic_ai' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True False\n"
