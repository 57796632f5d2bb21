"""A pipe, socket or program that a run makes where it is granted by name works, or is a refusal on the receipt."""

import os

from tests.runner.receipts import python, refused, repaired, succeeded, write

BIND = python("import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])")


def test_a_pipe_that_the_run_makes_or_replaces_carries_data_whichever_end_opens_first(confined, home, in_tmp):
    os.mkfifo(home / "old")
    script = f"""
        rm ~/old
        for pipe in ~/old ~/new ~/job-1 work.fifo {in_tmp}.fifo; do
            mkfifo $pipe
            cat $pipe & echo one > $pipe; wait
            echo two > $pipe & cat $pipe; wait
        done
        (exec 3> ~/new; read -r word < ~/old; echo $word >&3) &     # a writer that is silent until the reader is in
        exec 3< ~/new; echo three > ~/old; cat <&3; exec 3<&-; wait
        timeout 0.1 sh -c 'echo lost > ~/new' || echo no reader
        timeout 0.1 cat ~/new || echo no writer
        rm ~/new
    """
    receipt = confined.ran(
        shell=script, permissions={"write": ["~/old", "~/new", "~/job-*", "work.fifo", f"{in_tmp}.fifo"]}
    )
    assert succeeded(receipt).split("\n") == ["one", "two"] * 5 + ["three", "no reader", "no writer"]


def test_a_pipe_that_may_only_be_read_takes_no_data(confined, in_tmp):
    os.mkfifo(in_tmp)
    with open(os.open(in_tmp, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe:
        pipe.write(b"in\n")
        receipt = confined.ran(
            shell=f"head -n 1 {in_tmp}; echo out > {in_tmp} || :", permissions={"read": [str(in_tmp)]}
        )
        assert (receipt["summary"][:3], pipe.read(9)) == ("in\n", None)
    assert (receipt["status"], refused(receipt)) == ("denied", [("write", str(in_tmp))])


def test_a_socket_or_program_that_no_rule_can_cover_is_a_refusal(confined, home):
    write(home / "bin/old.sh", "#!/bin/sh\necho moved", 0o755)
    script = f"mv ~/bin ~/tools; ~/tools/old.sh; cp ~/tools/old.sh ~/new.sh; ~/new.sh || :; {BIND} ~/job.sock || :"
    receipt = confined.ran(shell=script, permissions={"write": ["~"]})
    assert (receipt["status"], receipt["summary"][:6]) == ("denied", "moved\n")
    assert refused(receipt) == [("execute", str(home / "new.sh")), ("listen", str(home / "job.sock"))]

    receipt = confined.ran(shell=f"{BIND} job.sock || :", permissions={"write": ["job.sock"]})
    succeeded(repaired(confined, receipt, "--allow-write", confined.work))
