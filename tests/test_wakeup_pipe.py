import os
import select

from remit.wakeup_pipe import WakeupPipe


def is_readable(source):
    poll = select.poll()
    poll.register(source, select.POLLIN)
    return bool(poll.poll(0))


def test_it_is_readable_from_a_wake_until_it_is_cleared():
    with WakeupPipe() as pipe:
        pipe.clear()
        assert not is_readable(pipe)
        for _ in range(70_000):  # more than a pipe holds
            pipe.wake()
        assert is_readable(pipe)
        pipe.clear()
        assert not is_readable(pipe)


def test_a_closed_pipe_leaves_alone_the_descriptors_that_took_its_numbers():
    pipe = WakeupPipe()
    pipe.close()
    reader, writer = os.pipe()
    pipe.wake()
    pipe.close()
    assert not is_readable(reader)
    os.close(reader)
    os.close(writer)
