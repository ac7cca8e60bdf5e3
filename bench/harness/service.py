"""Runs the benchmark's ASP.NET Core service, sends it requests, and measures what it uses."""

from __future__ import annotations

import contextlib
import json
import os
import re
import socket
import struct
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .places import BUILD, HOST, agent_settings, app

PEER = "dotnet-trace"
HEALTH_REPORT = struct.Struct("8xq64xQ")  # two fields of the struct in agent/protocol/health.h
WITH_INLINING, WITH_ROUTES = " + inlining", " + routes"
EXTRAS = {WITH_INLINING: {"DOTNET_RichDebugInfo": "1"},
          WITH_ROUTES: {"DOTNET_STARTUP_HOOKS": str(BUILD / "managed/Jitunwind.dll")}}


class Sink(BaseHTTPRequestHandler):
    """A stand-in for the Pyroscope server, which accepts every profile."""
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: Any) -> None:
        pass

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

    `profiles` is a value for JITUNWIND_PROFILES, the name of the other profiler, or empty for no profiler. One of
    EXTRAS may follow it. If `seconds` is given, the agent stops after that long.
    """

    def __init__(self, profiles: str, sink: str, *arguments: str, group: list[Path] | None = None,
                 seconds: int | None = None) -> None:
        # The thread pool's spinning would inflate the baseline, and so make every profiler look cheaper.
        settings = {"DOTNET_ThreadPool_UnfairSemaphoreSpinLimit": "0", "no_proxy": "*"}
        if profiles not in ("", PEER):
            settings |= agent_settings(HOST, BUILD) | {
                "JITUNWIND_PROFILES": profiles.split()[0], "JITUNWIND_SERVER": sink}
            settings |= {"JITUNWIND_DURATION": str(seconds)} if seconds else {}
        for suffix, variables in EXTRAS.items():
            settings |= variables if profiles.endswith(suffix) else {}
        join = "".join(f"echo $$ >{folder}/cgroup.procs; " for folder in group or [])
        start = time.perf_counter()
        self.process = subprocess.Popen(["sh", "-c", join + 'exec "$@"', "-", app("service", HOST, 10) / "service",
                                         *arguments], env=os.environ | settings, cwd=BUILD / "bench",
                                        stdout=subprocess.PIPE, text=True)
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

    def health_file(self) -> Path | None:
        """Returns the file in which the agent shows its counters, for as long as it is profiling."""
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if "jitunwind health" in os.readlink(link):
                    return link
        return None

    def agent_cpu(self) -> tuple[int, int]:
        """Returns the CPU time of the agent's threads and handler, and the whole process's at that moment."""
        file = self.health_file()
        if not file:
            return 0, 0
        process, agent = HEALTH_REPORT.unpack_from(file.read_bytes())
        return agent, process

    def megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024

    def stop_peer(self) -> None:
        if self.peer:
            self.peer.terminate()
            self.peer.wait(120)
            self.peer = None

    def stop(self) -> None:
        self.connection.close()
        self.process.kill()
        self.process.communicate(timeout=60)
