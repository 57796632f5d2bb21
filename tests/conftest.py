import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.cli import Remit  # noqa: E402


@pytest.fixture
def remit(tmp_path):
    driver = Remit(tmp_path)
    yield driver
    driver.close()
