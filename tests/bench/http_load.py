"""Measures an HTTP server on loopback, and prints a figure and a checksum as the programs do.

usage: http_load.py SERVER WORKLOAD
"""

import os
import re
import resource
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

IDLE_CONNECTIONS = 5000
MICROSECONDS = {"us": 1, "ms": 1e3, "s": 1e6}


def wrk(port: int, target: str, connections: int, seconds: int) -> subprocess.Popen[str]:
    options = ["--latency", "--timeout", "10s", "-t1", f"-c{connections}", f"-d{seconds}s"]
    command = ["wrk", *options, f"http://127.0.0.1:{port}{target}"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def find_in_report(load: subprocess.Popen[str], pattern: str) -> tuple[str, ...]:
    report = load.communicate()[0]
    found = re.search(pattern, report)
    if not found or "Socket errors" in report or "Non-2xx" in report:
        sys.exit(report)
    return found.groups()


def time_per_request(port: int, _process: int) -> float:
    (rate,) = find_in_report(wrk(port, "/hello", 64, 2), r"Requests/sec: +([\d.]+)")
    return 1e6 / float(rate)


def latency_beside_hogs(port: int, _process: int) -> float:
    heavy = wrk(port, "/primes/1000000", 4, 3)
    time.sleep(0.3)
    figure, unit = find_in_report(wrk(port, "/hello", 1, 2), r"99% +([\d.]+)(\w+)")
    find_in_report(heavy, r"\b[1-9]\d* requests in")
    return float(figure) * MICROSECONDS[unit]


def bytes_per_idle_connection(port: int, process: int) -> float:
    def resident() -> int:
        time.sleep(0.2)
        pages = Path(f"/proc/{process}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    with ExitStack() as clients:

        def ask_once() -> None:
            client = clients.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall(b"GET /hello HTTP/1.1\r\nHost: bench\r\n\r\n")
            if b" 200 " not in client.recv(4096):
                sys.exit("a request failed")

        ask_once()
        before = resident()
        for _ in range(IDLE_CONNECTIONS):
            ask_once()
        growth = resident() - before
    return growth / IDLE_CONNECTIONS


WORKLOADS = {
    "http": time_per_request,
    "http-p99": latency_beside_hogs,
    "http-idle": bytes_per_idle_connection,
}


def main() -> None:
    program, workload = sys.argv[1:]
    _soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    command = [program, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            port = int(server.stdout.readline().rpartition(":")[2])
            print(WORKLOADS[workload](port, server.pid), 1)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
