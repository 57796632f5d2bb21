"""A class made by `frozen` behaves as the standard library's frozen dataclass does."""

import inspect
from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from remit.model.fast_dataclass import frozen


@pytest.mark.parametrize("decorate", [frozen, dataclass(frozen=True)])
def test_it_is_a_frozen_dataclass(decorate):
    @decorate
    class Login:
        name: str
        key: str = field(default="", repr=False)
        notes: list = field(default_factory=list, compare=False)

    @decorate
    class Shared(Login):
        people: int = 2

        def __repr__(self):
            return "its own"

    assert list(inspect.signature(Shared).parameters) == ["name", "key", "notes", "people"]
    login = Login("a", "secret")
    assert repr(login).endswith("Login(name='a', notes=[])") and repr(Shared("a")) == "its own"
    assert {login, Login("a", "secret", [1])} == {login} and login != replace(login, key="other")
    assert Shared("a") != Shared("a", people=3) and Shared("a") != Login("a")
    with pytest.raises(FrozenInstanceError):
        login.name = "b"
    with pytest.raises(TypeError, match="name"):
        Login()
