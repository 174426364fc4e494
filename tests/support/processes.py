"""Child processes, free ports and bounded waits."""

import contextlib
import fcntl
import functools
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

# Below the range from which Linux and macOS give ports to outgoing connections.
PORTS = range(20000, 32000)
_untried_ports = itertools.cycle(PORTS)


@functools.cache
def _port_locks():
    return (Path(tempfile.gettempdir()) / f"daemonguard-tests-{os.getuid()}.ports").open("a")


def _reserve(port):
    """A server binds its port later, and again after a restart, while other tests run.

    So each port is one byte of a shared file, and stays locked until this process ends.
    """
    try:
        fcntl.lockf(_port_locks(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def free_ports(count):
    """Distinct loopback ports that no other test will take."""
    return list(itertools.islice(filter(_reserve, _untried_ports), count))


def free_port():
    return free_ports(1)[0]


@contextlib.contextmanager
def full_pipe():
    """The two ends of a pipe whose reader has stopped, so that the next write blocks."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", 0) as reader, os.fdopen(writing, "wb", 0) as writer:
        os.set_blocking(writing, False)
        while writer.write(b"\n" * 4096):
            pass
        os.set_blocking(writing, True)
        yield reader, writer


def wait_until(condition, what="the condition", *, timeout=60, interval=0.05):
    """The first true value that `condition` returns, or TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


class Process:
    """A program that runs in the background and writes to a log file."""

    def __init__(self, command, log):
        self.command = [str(word) for word in command]
        self.log = log
        self._child = None

    def start(self):
        # With setpriv the child dies with the thread that started it, even if we are killed.
        tethered = shutil.which("setpriv") and threading.current_thread() is threading.main_thread()
        tether = ["setpriv", "--pdeathsig", "KILL"] if tethered else []
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                [*tether, *self.command], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    @property
    def pid(self):
        return self._child.pid

    def kill(self):
        if self._child is not None:
            self._child.kill()
            self._child.wait()
            self._child = None

    def freeze(self):
        self._child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._child.send_signal(signal.SIGCONT)

    def raise_if_exited(self):
        if self._child is not None and self._child.poll() is not None:
            tail = self.log.read_text(errors="replace")[-3000:]
            raise ChildProcessError(f"{self.log.stem} exited with {self._child.poll()}:\n{tail}")
