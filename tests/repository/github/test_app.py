import jwt
import pytest

from remit.repository.github.app import sign_app_token
from tests.support.github import app_key, pem


@pytest.mark.parametrize(("app", "issuer"), [("Iv23liTest", "Iv23liTest"), ("12", 12)])
def test_the_issuer_is_the_apps_client_id_or_its_number(app, issuer):
    claims = jwt.decode(sign_app_token(app, pem(app_key())), app_key().public_key(), ["RS256"])
    assert (claims["iss"], claims["exp"] - claims["iat"]) == (issuer, 540)
