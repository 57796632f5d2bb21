"""A run that watches a disk gets that disk's figures."""

import os

from tests.sandbox.world import python


def size(path):
    figures = os.statvfs(path)
    return figures.f_blocks * figures.f_frsize


def test_df_gives_the_real_size_of_the_root_and_of_folders_on_the_way(world, supervised):
    result = world.run(supervised, "df -B1 --output=size / .. $W . /usr", timeout=30)
    assert result.output.split()[1:] == [str(size(path)) for path in ("/", *[world.root] * 3, "/usr")]


def test_so_does_a_descriptor(world, supervised):
    source = "import os; s = os.statvfs(os.open('/', os.O_PATH)); print(s.f_blocks * s.f_frsize)"
    assert world.run(supervised, python(source)).output == f"{size('/')}\n"


def test_so_does_a_folder_that_the_run_may_not_read(world, supervised):
    assert world.run(supervised, "df -B1 --output=size $W/outside").output.split()[1] == str(size(world.root))
