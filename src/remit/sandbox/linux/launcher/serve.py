"""The launcher's loop, and what each of its copies does to become a confined command."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import _signal  # type: ignore[import-not-found]
import _socket
import gc
import marshal
import os

from remit.sandbox.linux.launcher import inside, kernel
from remit.sandbox.linux.launcher.plan import CONFINED, DESCRIPTORS, NEW_PIDS, NEW_USERS, Failure, StartPlan
from remit.sandbox.processes import libc

_INT_BYTES, _CHUNK_BYTES = 4, 32 * 1024


def serve(has_user_namespace: bool) -> None:
    """Make a copy of this process for each request on stdin, until that closes. stdout is any user namespace to join.

    A request is the namespaces to create, and a socket on which the copy reads its plan. So this process never holds a
    run's secrets. The answer is the copy's process id, or a negated error number.
    """
    for number in _signal.valid_signals():
        if _signal.getsignal(number) != _signal.SIG_DFL:
            _signal.signal(number, _signal.SIG_DFL)
    if has_user_namespace:
        libc.call("setns", 1, NEW_USERS)
    os.umask(0)
    _forbid_new_privileges()
    for name in ("capset", "mount", "syscall"):  # looked up once, and not by each copy
        getattr(libc.library, name)
    gc.disable()
    runner = _socket.socket(fileno=0)
    while (request := _receive(runner, 1))[0]:
        namespaces, [channel] = int(request[0]), request[1]
        try:
            # As the runner's own child, it can be waited for, and dies with the runner.
            if not (answer := kernel.clone(kernel.CLONE_PARENT | namespaces)):
                _become_command(_socket.socket(fileno=channel), namespaces)
        except OSError as error:
            answer = -(error.errno or 1)
        os.close(channel)
        runner.send(b"%d" % answer)


def _forbid_new_privileges() -> None:
    """Keep any program from getting back the capabilities that a copy drops, even under root."""
    libc.prctl(libc.PR_SET_NO_NEW_PRIVS, 1)
    try:
        for capability in range(64):
            libc.prctl(libc.PR_CAPBSET_DROP, capability)
    except OSError:  # at the first unknown capability, or at once without CAP_SETPCAP
        return


def _receive(channel: _socket.socket, descriptors: int) -> tuple[bytes, list[int]]:
    space = _socket.CMSG_SPACE(descriptors * _INT_BYTES)
    message, attached, _, _ = channel.recvmsg(_CHUNK_BYTES, space, _socket.MSG_CMSG_CLOEXEC)
    return message, memoryview(attached[0][2]).cast("i").tolist() if attached else []


def _become_command(channel: _socket.socket, namespaces: int) -> None:
    """Read a plan, confine this process by it and execute its program. If that fails, say why and exit."""
    try:
        libc.prctl(libc.PR_SET_PDEATHSIG, _signal.SIGKILL)
        os.setsid()
        message, (stdin, stdout, stderr, ruleset) = _receive(channel, DESCRIPTORS)
        while more := channel.recv(_CHUNK_BYTES):
            message += more
        plan = StartPlan(**marshal.loads(message))
        if namespaces:
            is_stdin_null = os.path.samestat(os.fstat(stdin), os.stat(os.devnull))
            inside.set_up_namespaces(plan, namespaces)
            stdin = os.open(os.devnull, os.O_RDONLY) if is_stdin_null else stdin  # on the read-only mount
        for number, descriptor in enumerate((stdin, stdout, stderr)):
            os.dup2(descriptor, number)
        os.chdir(plan.cwd)
        os.umask(plan.umask)
        for path, rights in plan.late_rules:
            if os.access(path, os.F_OK):
                kernel.add_rule(ruleset, os.open(path, os.O_PATH), rights)
        if namespaces & NEW_PIDS:
            if command := kernel.clone(0):
                inside.exit_with(command)
            os.setsid()
        libc.drop_capabilities()
        kernel.apply_ruleset(ruleset)
        trap_filter, deny_filter = plan.filters
        listener = kernel.load_filter_with_listener(trap_filter)
        kernel.load_filter(deny_filter)
        # This fails if the runner died too early for its death to kill this process.
        channel.sendmsg([CONFINED], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.to_bytes(_INT_BYTES, "little"))])
        os.close(listener)
        os.execve(plan.program, plan.argv, plan.env)
    except OSError as error:
        _report(channel, (error.errno or 0, error.strerror or "", error.filename))
    except Exception as error:
        _report(channel, (0, str(error), None))
    finally:
        os._exit(1)


def _report(channel: _socket.socket, failure: Failure) -> None:
    os.write(channel.fileno(), marshal.dumps(failure))
