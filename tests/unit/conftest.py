"""A unit test starts no process and opens no socket. Those that do are integration tests."""

import socket
import subprocess

import pytest
import urllib3  # noqa: F401 (it binds a socket when first imported, which must not be in a test)


@pytest.fixture(autouse=True)
def _no_process_and_no_socket(monkeypatch):
    def refuse(*_arguments, **_keywords):
        pytest.fail("this test belongs in tests/integration")

    monkeypatch.setattr(subprocess.Popen, "__init__", refuse)
    for method in ("bind", "connect"):
        monkeypatch.setattr(socket.socket, method, refuse)
