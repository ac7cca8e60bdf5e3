"""A Pyroscope server on loopback, as far as its documented validation goes."""

import gzip
import importlib
import re
import socket
import ssl
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from profiles import parse, samples_of
from support import check

push_api = importlib.import_module("push_api_pb2")
PATH = "/push.v1.PusherService/Push"
NOT_SERIES = {"span_id", "trace_id", "profile_id"}
TIME, SPACE = "cpu:nanoseconds", "space:bytes"
# Those that the server's interface lists, and those that pyroscope-dotnet sends.
TYPES = {f"{name}:{value}:{period}" for name, values, period in [
    ("process_cpu", ["cpu:nanoseconds", "samples:count", "cpu_samples:count"], TIME),
    ("wall", ["wall:nanoseconds"], TIME),
    ("memory", ["alloc_objects:count", "alloc_space:bytes", "alloc_samples:count", "alloc_size:bytes",
                "inuse_objects:count", "inuse_space:bytes"], SPACE),
    ("lock", ["lock_count:count", "lock_time:nanoseconds"], TIME),
    ("exception", ["exception:count"], TIME)] for value in values}


@dataclass
class Push:
    path: str
    headers: dict
    labels: dict
    id: str
    start: int
    duration: int
    types: set
    samples: list


def check_labels(pairs):
    names = [name.replace(".", "_") for name, _ in pairs]
    assert len(pairs) <= 30, "too many labels"
    assert len(set(names)) == len(names), "duplicate label"
    for name, (_, value) in zip(names, pairs):
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,1023}", name), f"bad label name {name}"
        assert 0 < len(value.encode()) <= 2048, "bad label value"


def validate(path, headers, body):
    """Invalid UTF-8 fails in the decoder."""
    assert path.endswith(PATH) and "//" not in path.removeprefix("http://"), "not found"
    assert headers["content-type"] == "application/proto" and "expect" not in headers
    (series,) = push_api.PushRequest.FromString(body).series
    (raw,) = series.samples
    pairs = [(label.name, label.value) for label in series.labels]
    labels, profile = dict(pairs), parse(raw.raw_profile)
    strings = profile.string_table
    assert labels["__name__"] and labels["service_name"] and labels["__delta__"] == "false"
    assert len(gzip.decompress(raw.raw_profile)) <= 2_000_000, "over the burst"
    assert len(profile.sample) <= 16000, "too many samples"
    assert strings[0] == "" and all(len(string.encode()) <= 65535 for string in strings)
    assert -3600 < profile.time_nanos / 1e9 - time.time() < 600, "out of range"
    for table in (profile.function, profile.location, profile.mapping):
        assert len({entry.id for entry in table} - {0}) == len(table), "zero or repeated id"
    assert {location.mapping_id for location in profile.location} <= {0, *(entry.id for entry in profile.mapping)}
    for sample in profile.sample:
        assert len(sample.value) == len(profile.sample_type) and min(sample.value) >= 0
        assert 0 < len(sample.location_id) <= 1000, "too deep"
    for keys in {tuple((label.key, label.str) for label in sample.label) for sample in profile.sample}:
        check_labels(pairs + [(strings[key], strings[value]) for key, value in keys if strings[key] not in NOT_SERIES])
    period = f"{strings[profile.period_type.type]}:{strings[profile.period_type.unit]}"
    types = {f"{labels['__name__']}:{strings[kind.type]}:{strings[kind.unit]}:{period}" for kind in profile.sample_type}
    assert types <= TYPES, "unknown type"
    return Push(path, headers, labels, raw.ID, profile.time_nanos, profile.duration_nanos, types, samples_of(profile))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["content-length"]))
        receiver.attempts.append(body)
        answer = receiver.behaviour(self, body)
        if answer == "hang up":
            self.close_connection = True
            return
        try:
            if answer is None:
                receiver.pushes.append(validate(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        except Exception as error:
            receiver.faults.append(repr(error))
            answer = 400, repr(error)
        status, text = answer or (200, "")
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def make_certificate(folder, name, key="ec"):
    """A private authority, and a certificate from it for 127.0.0.1. Returns their files."""
    new = ["openssl", "req", "-x509", "-nodes", "-newkey", *(["rsa:2048"] if key == "rsa" else [
        "ec", "-pkeyopt", "ec_paramgen_curve:P-256"])]
    check(*new, "-subj", f"/CN={name}", "-keyout", f"{name}-ca.key", "-out", f"{name}-ca.pem", cwd=folder)
    check(*new, "-subj", "/CN=server", "-CA", f"{name}-ca.pem", "-CAkey", f"{name}-ca.key", "-keyout", f"{name}.key",
          "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE", "-out", f"{name}.pem",
          cwd=folder)
    return folder / f"{name}-ca.pem", (folder / f"{name}.pem", folder / f"{name}.key")


class Receiver:
    """behaviour may return a status and a body, or "hang up". Until `listen`, connections are refused."""

    def __init__(self, behaviour=lambda handler, body: None, host="127.0.0.1", certificate=None, newest=None):
        self.behaviour, self.pushes, self.attempts, self.faults = behaviour, [], [], []
        kind = type("Server", (ThreadingHTTPServer,), {
            "address_family": socket.AF_INET6 if ":" in host else socket.AF_INET, "receiver": self,
            "server_bind": lambda server: server.socket.bind((host, 0)), "handle_error": lambda *_: None})
        self.server = kind((host, 0), Handler, bind_and_activate=False)
        self.server.server_bind()
        self.port = self.server.socket.getsockname()[1]
        self.url = f"http{'s' * bool(certificate)}://{f'[{host}]' if ':' in host else host}:{self.port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            context.maximum_version = newest or ssl.TLSVersion.MAXIMUM_SUPPORTED
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)

    def listen(self):
        self.server.server_activate()
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return self

    __enter__ = listen

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
        assert self.faults == []

    def samples(self, name):
        return [sample for push in self.pushes if push.labels["__name__"] == name for sample in push.samples]
