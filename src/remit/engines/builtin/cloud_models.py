"""Builds the pydantic-ai models for Amazon Bedrock and Google's Vertex AI.

Left to themselves, both SDKs look for credentials in files, in variables and at the machine's metadata address. Here
they get the endpoint's key and nothing else, and speak to no address but the one that the grant pins.
"""

import json
import os
from typing import TYPE_CHECKING, Any

import httpx2
from pydantic_ai.models import Model

from remit.engines.model_errors import CONNECT_SECONDS
from remit.model.request import Endpoint

if TYPE_CHECKING:
    from google.oauth2.service_account import Credentials

_NO_AWS_FILES = {  # each setting's name in a file, its variable, its default and its type
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
}
_GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


def build_bedrock_model(endpoint: Endpoint, key: str, _: httpx2.AsyncClient) -> Model:
    """Build a model that signs with an access key if the config has its id, and otherwise sends an API key."""
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.session import Session
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    key_id = endpoint.account.access_key_id
    config = Config(
        signature_version="v4" if key_id else UNSIGNED,
        defaults_mode="legacy",  # `auto` asks the metadata address
        retries={"total_max_attempts": 1},
        connect_timeout=CONNECT_SECONDS,
        read_timeout=None,  # a model may think until the attempt ends
        tcp_keepalive=True,
    )
    client = Session(session_vars=_NO_AWS_FILES).create_client(
        "bedrock-runtime",
        region_name=endpoint.account.region or "us-east-1",
        endpoint_url=endpoint.url,
        aws_access_key_id=key_id or "unsigned",
        aws_secret_access_key=key,
        config=config,
    )

    def add_api_key(request: Any, **_: object) -> None:
        request.headers["Authorization"] = f"Bearer {key}"

    if not key_id:
        client.meta.events.register("before-send", add_api_key)
    return BedrockConverseModel(endpoint.model, provider=BedrockProvider(bedrock_client=client))


def build_vertex_model(endpoint: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    """Build Gemini or Claude on Vertex AI. The key is a service account's JSON, or for Gemini an API key."""
    region, url = endpoint.account.region or "global", (endpoint.url or "").rstrip("/")
    credentials = _read_service_account(endpoint, key) if key.startswith("{") else None
    project = credentials and (endpoint.account.project or credentials.project_id)
    if credentials and not project:
        raise ValueError(f"{endpoint.key_variable} names no project, so give `project` under [providers]")
    if endpoint.is_claude:
        from anthropic import AsyncAnthropicVertex
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        if not (credentials and project):
            raise ValueError(f"Claude on Vertex takes no API key, so {endpoint.key_variable} must be a service account")
        client = AsyncAnthropicVertex(
            region=region, project_id=project, credentials=credentials, base_url=f"{url}/v1", http_client=http
        )
        return AnthropicModel(endpoint.model, provider=AnthropicProvider(anthropic_client=client))
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    account: dict[str, Any] = (
        {"credentials": credentials, "project": project, "location": region} if credentials else {"api_key": key}
    )
    return GoogleModel(endpoint.model, provider=GoogleCloudProvider(base_url=url, http_client=http, **account))


def _read_service_account(endpoint: Endpoint, key: str) -> "Credentials":
    from google.oauth2.service_account import Credentials

    try:
        # It signs its own tokens, so the `token_uri` in the key, which nobody has reviewed, is never called.
        credentials: Credentials = Credentials.from_service_account_info(  # type: ignore[no-untyped-call]
            json.loads(key), scopes=_GOOGLE_SCOPES, always_use_jwt_access=True
        )
    except (ValueError, TypeError, RecursionError):
        raise ValueError(f"{endpoint.key_variable} is not the JSON key of a service account") from None
    return credentials
