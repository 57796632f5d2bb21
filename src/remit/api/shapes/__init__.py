"""The pydantic models from which the OpenAPI document describes the API's JSON. No answer is validated by them."""
