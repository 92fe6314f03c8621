"""What tokens cost at a provider's list price, from the table that genai-prices ships. Nothing is fetched."""

from review_memory.engines.choice import Engine
from review_memory.engines.results import Usage


def list_price(engine: Engine, usage: Usage) -> float | None:
    """US dollars for one call, or None where the price is not known."""
    own_server = engine.provider == "ollama" or (engine.provider == "openai" and engine.base_url)
    if own_server or not engine.takes_api:
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens + usage.cached_tokens,
        cache_read_tokens=usage.cached_tokens,
        output_tokens=usage.output_tokens + usage.reasoning_tokens,
    )
    try:
        return float(genai_prices.calc_price(tokens, engine.model, provider_id=engine.provider).total_price)
    except (LookupError, ValueError):
        return None
