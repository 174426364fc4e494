"""A proxy before a real API server, for the faults that one cannot be made to show at will."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


class FaultyProxy:
    """`refuse(path)` may return a status to answer with; `rewrite(bytes)` alters what passes.

    A watch that is refused with 200 ends at once.
    """

    def __init__(self, plane, folder):
        self.paths = []
        self.refuse = lambda path: None
        self.rewrite = lambda data: data
        self.retry_after = 1
        self.watches = set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self._server.upstream = urllib3.HTTPSConnectionPool(
            "127.0.0.1",
            plane.port,
            ca_certs=str(plane.ca_file),
            headers={"Authorization": f"Bearer {plane.tokens['admin']}"},
            maxsize=64,
            timeout=60,
            retries=False,
        )
        config = json.loads(plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {
            "server": f"http://127.0.0.1:{self._server.server_port}"
        }
        self.kubeconfig = folder / "proxy-kubeconfig"
        self.kubeconfig.write_text(json.dumps(config))

    def break_watches(self):
        """Cuts the connection of every open watch."""
        for connection in list(self.watches):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        proxy = self.server.proxy
        proxy.paths.append(self.path)
        if "watch=" in self.path:
            proxy.watches.add(self.connection)
        try:
            if status := proxy.refuse(self.path):
                body = json.dumps({"code": status, "message": "injected"}).encode()
                self._send(status, [] if status == 200 else [body])
            else:
                response = self.server.upstream.urlopen("GET", self.path, preload_content=False)
                pieces = response.stream() if "watch=" in self.path else [response.data]
                self._send(response.status, map(proxy.rewrite, pieces))
        except (OSError, urllib3.exceptions.HTTPError):
            self.close_connection = True
        finally:
            proxy.watches.discard(self.connection)

    def do_POST(self):
        """Writes pass unharmed."""
        upstream = self.server.upstream
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = upstream.headers | {"Content-Type": self.headers["Content-Type"]}
        response = upstream.urlopen(self.command, self.path, body=body, headers=headers)
        self._send(response.status, [response.data])

    def do_PATCH(self):
        self.do_POST()

    def _send(self, status, pieces):
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        if status == 429:
            self.send_header("Retry-After", str(self.server.proxy.retry_after))
        self.end_headers()
        for piece in pieces:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
