import pytest

from tests.differential.generated import check_case, generate
from tests.support.programs import need_program

SEEDS = range(20)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_script(sandbox_name, seed):
    need_program("rsync")
    print(case := generate(seed))
    check_case(case, sandbox_name)
