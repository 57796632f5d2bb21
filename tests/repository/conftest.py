import pytest

from tests.repository.checkouts import make_checkout
from tests.support.programs import need_program


@pytest.fixture
def shop(world):
    """The user's checkout."""
    need_program("git")
    return make_checkout(world.root / "projects" / "shop")
