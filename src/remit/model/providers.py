"""The table of well-known model providers: the names that a task's `model` may use with little or no config."""

from collections.abc import Mapping
from dataclasses import field

from remit.model.fast_dataclass import frozen

MODELS = 5
"""The most models that a task may list."""
COMPATIBLE = "compatible"
"""The type of a provider of which nothing is known but the API that it speaks."""


@frozen
class KnownProvider:
    """A provider's settings where its section of the config gives none."""

    key_variables: tuple[str, ...] = ()
    url: str | None = None
    """Its address, in which `{region}` stands for the config's. None for the API's own service, or if it has none."""
    api: str = "openai-chat"
    url_variable: str = ""
    other_urls: Mapping[str, str] = field(default_factory=dict)
    """Its addresses for the other APIs that it speaks."""
    price_list: str | None = None
    """Its id in genai-prices."""


_BEDROCK = "https://bedrock-runtime.{region}.amazonaws.com"
MAKERS = ("anthropic", "openai", "google")
"""The providers whose usual address is that of their API's own service."""
KNOWN_PROVIDERS = {
    "anthropic": KnownProvider(
        ("ANTHROPIC_API_KEY",), api="anthropic", url_variable="ANTHROPIC_BASE_URL", price_list="anthropic"
    ),
    "openai": KnownProvider(
        ("OPENAI_API_KEY",), api="openai-responses", url_variable="OPENAI_BASE_URL", price_list="openai"
    ),
    "google": KnownProvider(
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"), api="google", url_variable="GOOGLE_GEMINI_BASE_URL", price_list="google"
    ),
    "ollama": KnownProvider(url="http://127.0.0.1:11434/v1", url_variable="OLLAMA_BASE_URL"),
    "openrouter": KnownProvider(
        ("OPENROUTER_API_KEY",),
        "https://openrouter.ai/api/v1",
        other_urls={"anthropic": "https://openrouter.ai/api", "openai-responses": "https://openrouter.ai/api/v1"},
        price_list="openrouter",
    ),
    "azure": KnownProvider(("AZURE_OPENAI_API_KEY",), url_variable="AZURE_OPENAI_ENDPOINT", price_list="azure"),
    "bedrock": KnownProvider(
        ("AWS_BEARER_TOKEN_BEDROCK",),
        _BEDROCK,
        api="bedrock",
        other_urls={
            "anthropic": f"{_BEDROCK}/anthropic",
            "openai-chat": f"{_BEDROCK}/openai/v1",
            "openai-responses": f"{_BEDROCK}/openai/v1",
        },
        price_list="aws",
    ),
    "vertex": KnownProvider(
        ("GOOGLE_SERVICE_ACCOUNT_JSON", "GOOGLE_CLOUD_API_KEY"),
        "https://{region}-aiplatform.googleapis.com",
        api="vertex",
        price_list="google",
    ),
    "alibaba": KnownProvider(
        ("ALIBABA_API_KEY", "DASHSCOPE_API_KEY"), "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"
    ),
    "cerebras": KnownProvider(("CEREBRAS_API_KEY",), "https://api.cerebras.ai/v1", price_list="cerebras"),
    "deepseek": KnownProvider(("DEEPSEEK_API_KEY",), "https://api.deepseek.com", price_list="deepseek"),
    "fireworks": KnownProvider(("FIREWORKS_API_KEY",), "https://api.fireworks.ai/inference/v1", price_list="fireworks"),
    "groq": KnownProvider(("GROQ_API_KEY",), "https://api.groq.com/openai/v1", price_list="groq"),
    "huggingface": KnownProvider(("HF_TOKEN",), "https://router.huggingface.co/v1"),
    "mistral": KnownProvider(("MISTRAL_API_KEY",), "https://api.mistral.ai/v1", price_list="mistral"),
    "moonshotai": KnownProvider(("MOONSHOTAI_API_KEY",), "https://api.moonshot.ai/v1", price_list="moonshotai"),
    "together": KnownProvider(("TOGETHER_API_KEY",), "https://api.together.xyz/v1", price_list="together"),
    "vercel": KnownProvider(("VERCEL_AI_GATEWAY_API_KEY",), "https://ai-gateway.vercel.sh/v1"),
    "xai": KnownProvider(("XAI_API_KEY",), "https://api.x.ai/v1", price_list="x-ai"),
    "zai": KnownProvider(("ZAI_API_KEY",), "https://api.z.ai/api/paas/v4", price_list="zai"),
    "litellm": KnownProvider(),
    "vllm": KnownProvider(),
}
OTHER_NAMES = {"google-cloud": "vertex", "google-vertex": "vertex"}
"""What pydantic-ai calls, or has called, some of them."""
CLOUD_APIS = ("bedrock", "vertex")
"""The APIs that only their own SDKs speak, and so only the built-in agent."""
VERTEX_REGIONS = {
    "global": "https://aiplatform.googleapis.com",
    "us": "https://aiplatform.us.rep.googleapis.com",
    "eu": "https://aiplatform.eu.rep.googleapis.com",
}
"""The regions of Vertex AI whose addresses do not follow the pattern."""


def get_known_provider(name: str) -> KnownProvider:
    """Return the defaults of this type of provider, which are empty if it is not a well-known one."""
    return KNOWN_PROVIDERS.get(name, KnownProvider())
