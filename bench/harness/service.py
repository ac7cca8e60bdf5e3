"""Runs the benchmark's ASP.NET Core service, sends it requests, and measures what it uses."""

from __future__ import annotations

import json
import os
import re
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .places import BUILD, HOST, agent_settings, app

PEER = "dotnet-trace"


class Sink(BaseHTTPRequestHandler):
    """A stand-in for the Pyroscope server, which accepts every profile."""
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def start_sink() -> str:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def cpu_seconds(pid: int) -> float:
    """Returns a process's CPU time. The clock ID is the kernel's encoding of that process's CPU clock."""
    return time.clock_gettime(~pid << 3 | 2)


class Service:
    """A running copy of the service.

    `profiles` is a value for JITUNWIND_PROFILES, the name of the other profiler, or empty for no profiler.
    """

    def __init__(self, profiles: str, sink: str, *arguments: str, group: list[Path] | None = None) -> None:
        # The thread pool's spinning would inflate the baseline, and so make every profiler look cheaper.
        settings = {"DOTNET_ThreadPool_UnfairSemaphoreSpinLimit": "0", "no_proxy": "*"}
        if profiles not in ("", PEER):
            settings |= agent_settings(HOST, BUILD) | {
                "JITUNWIND_PROFILES": profiles, "JITUNWIND_SERVER": sink, "JITUNWIND_LOG": "info"}
        join = "".join(f"echo $$ >{folder}/cgroup.procs; " for folder in group or [])
        start = time.perf_counter()
        self.process = subprocess.Popen(["sh", "-c", join + 'exec "$@"', "-", app("service", HOST, 10) / "service",
                                         *arguments], env=os.environ | settings, cwd=BUILD / "bench",
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.port = int(self.process.stdout.readline().rsplit(":", 1)[1])
        self.connection = self.connect()
        self.get("/orders")
        self.start_seconds = time.perf_counter() - start
        self.peer = None if profiles != PEER else subprocess.Popen(
            [BUILD / "dotnet-trace/dotnet-trace", "collect", "--process-id", str(self.process.pid), "--profile",
             "dotnet-sampled-thread-time", "--output", BUILD / "bench/service.nettrace"],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def get(self, path: str, connection: socket.socket | None = None) -> bytes:
        connection = connection or self.connection
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: service\r\n\r\n".encode())
        reply = b""
        while not reply.endswith(b"\r\n0\r\n\r\n"):
            part = connection.recv(1 << 16)
            if not part:
                raise RuntimeError("the service closed the connection")
            reply += part
        if not reply.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(reply[:200])
        return reply

    def counts(self) -> Any:
        """Returns the service's counts of bytes allocated, exceptions and contended locks."""
        reply = self.get("/counts")
        return json.loads(reply[reply.index(b"["):reply.index(b"]") + 1])

    def cpu(self) -> float:
        return cpu_seconds(self.process.pid) + (cpu_seconds(self.peer.pid) if self.peer else 0)

    def nanoseconds_in_handler(self) -> int:
        """The agent logs this count only when it stops, so this method reads it from the process's memory."""
        folder = Path(f"/proc/{self.process.pid}")
        for base, path in re.findall(r"(?m)^(\w+)-.* (/.*/libjitunwind-agent\.so)$", (folder / "maps").read_text()):
            symbols = subprocess.run(["nm", path], check=True, capture_output=True, text=True).stdout
            (offset,) = re.findall(r"(?m)^(\w+) b time_in_handler$", symbols)
            with (folder / "mem").open("rb", buffering=0) as memory:
                return int.from_bytes(os.pread(memory.fileno(), 8, int(base, 16) + int(offset, 16)), "little")
        return 0

    def agent_cpu(self) -> float:
        """Returns the CPU seconds that the agent's own threads and its signal handler have used."""
        total = self.nanoseconds_in_handler()
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            try:
                if (task / "comm").read_text().startswith("jitunwind"):
                    total += int((task / "schedstat").read_text().split()[0])
            except OSError:  # the thread has ended
                continue
        return total / 1e9

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024

    def stop(self) -> float:
        """Stops the service, and returns the share of its total CPU time that the signal handler took."""
        used = cpu_seconds(self.process.pid)
        self.connection.close()
        self.process.terminate()
        _, log = self.process.communicate(timeout=60)
        if self.peer:
            self.peer.wait(120)
        return sum(map(float, re.findall(r"([\d.]+) ms in the signal handler", log))) / 1000 / used
