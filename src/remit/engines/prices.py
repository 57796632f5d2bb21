"""What a model's tokens cost: the config's price, else what the provider reports, else the list in genai-prices."""

from dataclasses import dataclass

from remit.model.providers import get_known_provider
from remit.model.request import Endpoint

_MAKERS = {"anthropic": "anthropic", "openai-chat": "openai", "openai-responses": "openai", "google": "google"}
_MILLION = 1_000_000
_USUAL_SEARCH_PRICE = 0.01


@dataclass(frozen=True)
class TokenCounts:
    """The tokens of one request. The cached ones are counted in `input` too."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_hour: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""
    charged: float | None = None
    """The dollars that the provider says it charged, as OpenRouter does."""
    web_searches: int = 0
    """How many searches the provider made for the request, each at a price of its own."""


def has_price(endpoint: Endpoint) -> bool:
    return compute_cost(endpoint, TokenCounts(input=1, output=1)) is not None


def costs_money(endpoint: Endpoint) -> bool:
    """Whether the model has a price above zero, so that a budget in dollars bounds its use."""
    return bool(compute_cost(endpoint, TokenCounts(input=1, output=1)))


def compute_cost(endpoint: Endpoint, tokens: TokenCounts) -> float | None:
    """Return what one request costs in dollars, or None if the model has no known price."""
    if tokens.charged is not None and not endpoint.price:
        return tokens.charged
    dollars = _compute_token_cost(endpoint, tokens)
    if dollars is None or not tokens.web_searches:
        return dollars
    return dollars + tokens.web_searches * _find_search_price(endpoint)


def _find_search_price(endpoint: Endpoint) -> float:
    """Return the listed price of a search by this model at its maker's, or else what most makers charge."""
    from genai_prices import Usage, calc_price

    try:
        return float(calc_price(Usage(web_searches=1), endpoint.model).total_price) or _USUAL_SEARCH_PRICE
    except LookupError:
        return _USUAL_SEARCH_PRICE


def _compute_token_cost(endpoint: Endpoint, tokens: TokenCounts) -> float | None:
    if price := endpoint.price:
        return (tokens.input * price.input + tokens.output * price.output) / _MILLION
    if endpoint.url is None:
        return _compute_listed_cost(endpoint.model, tokens, provider_id=_MAKERS[endpoint.api])
    if (dollars := _compute_listed_cost(endpoint.model, tokens, provider_api_url=endpoint.url)) is not None:
        return dollars
    # A well-known provider at another address is a gateway to it. Any other server's price is unknown, however famous
    # its model's name, and a model that its maker gives away need not be free elsewhere.
    price_list = get_known_provider(endpoint.service).price_list
    if price_list and _compute_listed_cost(endpoint.model, TokenCounts(input=1, output=1), provider_id=price_list):
        return _compute_listed_cost(endpoint.model, tokens, provider_id=price_list)
    return None


def _compute_listed_cost(model: str, tokens: TokenCounts, **provider: str) -> float | None:
    from genai_prices import Usage, calc_price  # slow to import, and most commands never need it

    usage = Usage(
        input_tokens=max(tokens.input, tokens.cache_read + tokens.cache_write),
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=min(tokens.cache_write_hour, tokens.cache_write) or None,
    )
    try:
        return float(calc_price(usage, model, **provider).total_price)  # type: ignore[call-overload]
    except LookupError:
        return None
