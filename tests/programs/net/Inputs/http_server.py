"""Tries the HTTP sample with curl, wrk and bare sockets: http_server.py SERVER CERTIFICATE KEY."""

import json
import re
import resource
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

PROGRAM, CERTIFICATE, KEY = sys.argv[1:]
GREETING = (200, {"message": "Hello, world"})
HELLO = b"GET /hello HTTP/1.1\r\n\r\n"
ENDLESS = b"GET /primes/4000000000 HTTP/1.1\r\n\r\n"


@dataclass
class Server:
    process: subprocess.Popen[str]
    port: int
    url: str

    def curl(self, target: str, *options: str) -> tuple[int, Any]:
        command = ["curl", "-sS", "--noproxy", "*", "--cacert", CERTIFICATE, "-w", "\n%{http_code}"]
        body, status = output_of(*command, *options, self.url + target).split("\n")
        return int(status), json.loads(body)

    def send(self, data: bytes) -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.port))
        client.sendall(data)
        return client

    def load(self) -> None:
        report = output_of("wrk", "-t1", "-c32", "-d1s", "--timeout", "30s", self.url + "/hello")
        assert re.search(r"\b[1-9]\d* requests in", report), report
        assert "Socket errors" not in report, report
        assert "Non-2xx" not in report, report


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def rest_from(client: socket.socket) -> bytes:
    return client.makefile("rb").read()


@contextmanager
def running(*options: str) -> Iterator[Server]:
    command = [PROGRAM, "--listen", "127.0.0.1:0", *options]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            assert process.stdout
            port = int(process.stdout.readline().rpartition(":")[2])
            scheme = "https" if KEY in options else "http"
            yield Server(process, port, f"{scheme}://127.0.0.1:{port}")
            process.terminate()
            output, errors = process.communicate()
            assert (process.returncode, output) == (0, "stopped\n"), errors
        finally:
            process.kill()


def check_routes(server: Server) -> None:
    assert server.curl("/hello") == GREETING
    assert server.curl("/primes/100000") == (200, {"primes": 9592})
    note = {"text": 'é "quoted" ' * 5000}
    status, added = server.curl("/notes", "--json", json.dumps(note, ensure_ascii=False))
    assert status == 201
    assert server.curl(f"/notes/{added['id']}") == (200, note)
    assert server.curl("/notes", "--json", "{")[0] == 400
    for target in ("/", "/notes/99", "/primes/-1"):
        assert server.curl(target)[0] == 404
    server.load()


def check_deadlines(server: Server) -> None:
    with server.send(HELLO[:10]) as slow, server.send(ENDLESS) as heavy:
        assert rest_from(slow).startswith(b"HTTP/1.1 408")
        assert heavy.recv(4096).startswith(b"HTTP/1.1 503")


def check_light_beside_heavy(server: Server) -> None:
    with ExitStack() as clients:
        heavy = [clients.enter_context(server.send(ENDLESS)) for _ in range(4)]
        assert server.curl("/hello") == GREETING
        for each in heavy:
            each.setblocking(False)
            try:
                raise AssertionError(f"a heavy request ended first: {each.recv(4096)!r}")
            except BlockingIOError:
                pass


def check_running_out_of_descriptors(server: Server) -> None:
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (50, 50))
    with ExitStack() as clients:
        for _ in range(60):
            clients.enter_context(server.send(b""))
        assert server.process.stderr
        assert "Too many open files" in server.process.stderr.readline()
    assert server.curl("/hello") == GREETING


def check_shutdown(server: Server) -> None:
    with server.send(HELLO) as idle, server.send(HELLO + HELLO[:10]) as busy:
        for client in (idle, busy):
            assert client.recv(4096).startswith(b"HTTP/1.1 200")
        server.process.terminate()
        assert rest_from(idle) == b""
        busy.sendall(HELLO[10:])
        assert re.match(rb"HTTP/1.1 200.*Connection: close", rest_from(busy), re.DOTALL)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, running("--database", f"{home}/notes") as server:
        check_routes(server)
        with server.send(b"not HTTP\r\n\r\n") as client:
            assert rest_from(client).startswith(b"HTTP/1.1 400")
        check_running_out_of_descriptors(server)
        check_shutdown(server)
    with running("--certificate", CERTIFICATE, "--key", KEY) as server:
        check_routes(server)
    with running("--timeout", "200") as server:
        check_deadlines(server)
    with running("--timeout", "2000") as server:
        check_light_beside_heavy(server)
    for options in (["--port"], ["--key", KEY], ["--timeout", "soon"]):
        refused = subprocess.run([PROGRAM, *options], capture_output=True, text=True, check=False)
        assert (refused.returncode, "usage:" in refused.stderr) == (2, True)


main()
