"""Sending profiles to a server, and writing them once a period."""

import base64
import os
import re
import signal
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

from profiles import parse, total, totals, totals_command, under
from receiver import PATH, TYPES, Receiver, make_certificate
from support import ARCHITECTURES, HOST, TARGETS, TIMEOUT, command, only_if_thorough, run

everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)
NATIVE = f"{HOST}-gnu"
PYROSCOPE = "{BD1A650D-AC5D-4896-B64F-D6FA25D6B26A}"


def push_once(folder, target=NATIVE, **settings):
    """The agent's lines."""
    return totals(folder, target, "collect", 0.1, **{"JITUNWIND_PERIOD": 1800, **settings})[1]


@contextmanager
def service(folder, target=NATIVE, before=(), scenario=("serve", 0.005), **settings):
    """A program that works until its input is closed. Afterwards, `lines` has the agent's."""
    arguments = totals_command(target, scenario, **{"JITUNWIND_PERIOD": 1, **settings})
    with subprocess.Popen([*before, *arguments], cwd=folder, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == "ready 1\n"
            yield process
            output, errors = process.communicate(timeout=TIMEOUT)
            process.lines = errors.splitlines()
            assert output == ""
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_every_window_once(pushes):
    assert len({push.id for push in pushes}) == len(pushes)
    for earlier, later in zip(pushes, pushes[1:]):
        assert earlier.start + earlier.duration == later.start


@pytest.mark.parametrize("target, scheme", [*((f"{arch}-gnu", "http") for arch in ("aarch64", HOST)), *(
    pytest.param(*getattr(target, "values", [target]), "https", marks=getattr(target, "marks", ()))
    for target in TARGETS)])
def test_every_type_is_accepted(tmp_path, target, scheme):
    authority, certificate = make_certificate(tmp_path, "private")
    with Receiver(certificate=certificate if scheme == "https" else None) as server:
        _, lines = totals(tmp_path, target, "sample", 1.5, JITUNWIND_SERVER=server.url, JITUNWIND_PROFILES="all",
                          JITUNWIND_CA_FILE=authority, JITUNWIND_PERIOD=1)
    # User-mode QEMU does not show a blocked thread's registers.
    assert ["blocked threads have no stacks" in line for line in lines] == [True] * (not target.startswith(HOST))
    assert set().union(*(push.types for push in server.pushes)) == TYPES
    assert {push.labels["service_name"] for push in server.pushes} == {"totals"}
    assert server.pushes[-1].labels["process.runtime.version"].startswith("10.0.")
    assert under(server.samples("process_cpu"), "Known.Compute")
    assert not list(tmp_path.glob("*.pb.gz"))


@pytest.mark.parametrize("key", ["ec", "rsa"])
def test_tls_1_2_and_the_usual_name_for_the_authority(tmp_path, key):
    authority, certificate = make_certificate(tmp_path, "private", key)
    with Receiver(certificate=certificate, newest=ssl.TLSVersion.TLSv1_2) as server:
        assert push_once(tmp_path, JITUNWIND_SERVER=server.url, SSL_CERT_FILE=authority) == []
    assert server.pushes


@pytest.mark.parametrize("fault", ["authority", "name"])
def test_a_server_that_cannot_be_trusted_gets_nothing(tmp_path, fault):
    authority, certificate = make_certificate(tmp_path, "private")
    other, _ = make_certificate(tmp_path, "other")
    with Receiver(certificate=certificate) as server:
        lines = push_once(tmp_path, JITUNWIND_CA_FILE=other if fault == "authority" else authority,
                          JITUNWIND_SERVER=server.url if fault == "authority" else f"https://localhost:{server.port}")
    assert server.attempts == [] and re.search("(?i)certificate", lines[0]), lines


@pytest.mark.parametrize("settings, headers", [
    ({"JITUNWIND_TOKEN": ' "t0ken"\r', "JITUNWIND_TENANT": "team"},
     {"authorization": "Bearer t0ken", "x-scope-orgid": "team"}),
    ({"JITUNWIND_TOKEN": "bearer  t0ken"}, {"authorization": "Bearer t0ken"}),
    ({"PYROSCOPE_BASIC_AUTH_USER": "me", "PYROSCOPE_BASIC_AUTH_PASSWORD": "pä ss"}, {"authorization": "me:pä ss"}),
    ({}, {"authorization": "url:p@ss"}),
    ({"PYROSCOPE_HTTP_HEADERS": '{"Authorization": "Key \\u0041", "X-Two": "2"}'},
     {"authorization": "Key A", "x-two": "2"}),
], ids=["bearer", "bearer twice", "basic", "address", "headers"])
def test_credentials_and_a_path_prefix(tmp_path, settings, headers):
    with Receiver() as server:
        address = f"HTTP://url:p%40ss@127.0.0.1:{server.port}/a/b//"
        assert push_once(tmp_path, JITUNWIND_SERVER=address, **settings) == []
    push = server.pushes[0]
    assert push.path == "/a/b" + PATH
    for name, value in headers.items():
        assert push.headers[name] == ("Basic " + base64.b64encode(value.encode()).decode() if ":" in value else value)


def test_ipv6_and_an_address_with_no_scheme(tmp_path):
    try:
        server = Receiver(host="::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with server:
        assert push_once(tmp_path, JITUNWIND_SERVER=f"[::1]:{server.port}/") == []
    assert server.pushes[0].path == PATH


@pytest.mark.parametrize("name", ["JITUNWIND_PROXY", "http_proxy"])
def test_a_proxy(tmp_path, name):
    closed = Receiver()
    with Receiver() as proxy:
        assert push_once(tmp_path, JITUNWIND_SERVER=closed.url, **{name: proxy.url.replace("//", "//a:b@")}) == []
    assert (proxy.pushes[0].path, proxy.pushes[0].headers["proxy-authorization"]) == (closed.url + PATH, "Basic YTpi")


def test_tls_through_a_proxy(tmp_path):
    def copy(source, sink):
        while data := source.recv(65536):
            sink.sendall(data)

    def tunnel():
        client, _ = listener.accept()
        requests.append(client.recv(65536))
        upstream = socket.create_connection(("127.0.0.1", server.port))
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        threading.Thread(target=copy, args=[upstream, client], daemon=True).start()
        copy(client, upstream)

    requests = []
    authority, certificate = make_certificate(tmp_path, "private")
    with Receiver(certificate=certificate) as server, socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=tunnel, daemon=True).start()
        assert push_once(tmp_path, JITUNWIND_SERVER=server.url, JITUNWIND_CA_FILE=authority,
                         https_proxy=f"127.0.0.1:{listener.getsockname()[1]}") == []
    assert server.pushes and requests[0].startswith(f"CONNECT 127.0.0.1:{server.port}".encode())


def test_a_socket_number_above_1024(tmp_path):
    fill = 'ulimit -n 4096; for n in $(seq 10 1100); do eval "exec $n</dev/null"; done; exec 3<&10 4<&10 5<&10 ' \
           '6<&10 7<&10 8<&10 9<&10; exec "$@"'
    with Receiver() as server:
        with service(tmp_path, before=["bash", "-c", fill, "-"], JITUNWIND_SERVER=server.url) as process:
            wait_until(lambda: server.pushes)
    assert process.lines == []


@pytest.mark.parametrize("status, tries", [(400, 1), (401, 1), (422, 1), (500, 2)])
def test_a_refusal_is_logged_once_without_secrets(tmp_path, status, tries):
    def refuse(handler, _):
        return status, f"no good\n: {handler.headers['authorization']} {handler.headers['x-key']} hunter22"

    with Receiver(refuse) as server, service(tmp_path, JITUNWIND_SERVER=server.url.replace("//", "//me:hunter22@"),
                                             JITUNWIND_HEADERS='{"X-Key": "s3cret"}') as process:
        wait_until(lambda: len(set(server.attempts)) >= 3)
    assert server.attempts.count(server.attempts[0]) == tries
    assert re.search(f"{server.url} answered {status}: no good\\?: Basic \\*+ \\*+ \\*+$", process.lines[0])
    assert len([line for line in process.lines if "answered" in line]) == 1
    dropped = sum(server.attempts.count(attempt) == tries for attempt in set(server.attempts))
    assert process.lines[-1].endswith(f"not delivered so far: {dropped}")


def test_what_may_be_retried_is(tmp_path):
    answers = [(408, "slow down"), "hang up", (503, "")]
    with Receiver(lambda *_: answers.pop(0) if answers else None) as server:
        with service(tmp_path, JITUNWIND_SERVER=server.url) as process:
            wait_until(lambda: len(server.pushes) > 2)
    assert server.attempts[:4] == server.attempts[:1] * 4 and "408: slow down" in process.lines[0]
    assert_every_window_once(server.pushes)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_window_arrives_once_after_an_outage(tmp_path, arch):
    """Half a minute of refused connections, then half a minute of 503."""
    only_if_thorough(arch)
    server = Receiver(lambda *_: (503, "starting") if time.monotonic() < end else None)
    with service(tmp_path, f"{arch}-gnu", JITUNWIND_SERVER=server.url, JITUNWIND_PERIOD=2) as process:
        start, end = time.time(), time.monotonic() + 60
        time.sleep(30)
        server.listen()
        wait_until(lambda: server.pushes and server.pushes[-1].start / 1e9 > start + 60)
    server.__exit__()
    assert server.pushes[0].start / 1e9 < start and len(server.pushes) >= 30
    assert_every_window_once(server.pushes)
    assert 2 <= len(process.lines) <= 4 and all("will try a profile again" in line for line in process.lines)


def test_a_large_window_is_split(tmp_path):
    with Receiver() as server:
        _, lines = totals(tmp_path, NATIVE, "stacks", 0, JITUNWIND_SERVER=server.url, JITUNWIND_PROFILES="alloc",
                          JITUNWIND_PERIOD=1800)
    stacks = {sample.stack for sample in under(server.samples("memory"), "Known.Branch")}
    assert lines == [] and len(stacks) == 17001 and len(server.pushes) > 1
    deepest = max(stacks, key=len)
    assert (len(deepest), deepest[0], deepest[-1]) == (1000, "[incomplete: truncated]", "cls:System.Byte[]")


def test_a_full_queue_drops_the_oldest_and_counts_them(tmp_path):
    _, lines = totals(tmp_path, NATIVE, "bulky", 1, JITUNWIND_SERVER=Receiver().url, JITUNWIND_QUEUE_MEGABYTES=1,
                      JITUNWIND_PROFILES="alloc", JITUNWIND_PERIOD=1, JITUNWIND_OUTPUT="alloc.folded")
    assert sum("JITUNWIND_QUEUE_MEGABYTES is reached" in line for line in lines) == 1
    assert re.search(r"^limit: \d+ profiles were not delivered 0$", (tmp_path / "alloc.folded").read_text(), re.M)


def test_a_request_that_is_too_large_is_split(tmp_path):
    with Receiver(lambda _, body: (413, "too large") if len(body) > 100_000 else None) as server:
        _, lines = totals(tmp_path, NATIVE, "bulky", 3, JITUNWIND_SERVER=server.url, JITUNWIND_PROFILES="alloc",
                          JITUNWIND_PERIOD=1)
    noises = [sample.labels["noise"] for sample in server.samples("memory") if sample.stack[-2].endswith("Branch")]
    assert len(server.attempts) > len(server.pushes) and len(noises) == len(set(noises)) == 2400
    assert lines == []


@pytest.mark.parametrize("ending", ["return", "SIGTERM"])
def test_a_server_that_stalls_does_not_hold_up_the_exit(tmp_path, ending):
    """The request is still unanswered, and has not timed out, when the process has gone."""
    released = threading.Event()
    with Receiver(lambda *_: released.wait() and "hang up") as server:
        with service(tmp_path, JITUNWIND_SERVER=server.url) as process:
            wait_until(lambda: server.attempts)
            if ending == "SIGTERM":
                process.terminate()
                process.wait(TIMEOUT)
        released.set()
    assert process.returncode == (3 if ending == "return" else -signal.SIGTERM) and len(server.attempts) == 1
    assert len(process.lines) == 1 and "has not taken the last" in process.lines[0]


def test_a_folder_gets_a_file_each_period_and_keeps_to_its_size(tmp_path):
    folder = tmp_path / "profiles"
    folder.mkdir()
    old = [folder / f"jitunwind-2020010{day}T000000.000Z-1-cpu.pb.gz" for day in (1, 2)]
    for path in (*old, folder / "notes.pb.gz"):
        path.write_bytes(bytes(600_000))
    with service(tmp_path, JITUNWIND_FOLDER="profiles", JITUNWIND_FOLDER_MEGABYTES=1,
                 JITUNWIND_PROFILES="cpu,exception") as process:
        wait_until(lambda: len(list(folder.glob("*-exception.pb.gz"))) >= 3)
    assert process.lines == [] and [path.exists() for path in (*old, folder / "notes.pb.gz")] == [False, True, True]
    windows = [parse(path.read_bytes()) for path in sorted(folder.glob("*-cpu.pb.gz"))[1:]]
    assert len(windows) >= 3
    assert all(a.time_nanos + a.duration_nanos == b.time_nanos for a, b in zip(windows, windows[1:]))


def test_it_needs_nothing_writable_and_says_one_line(tmp_path):
    trace = tmp_path / "trace"
    with Receiver() as server:
        result = run(["strace", "-f", "-qq", "-o", trace, "-e", "trace=/^(open|creat|mkdir)", *totals_command(
            NATIVE, ["collect", 0.1], JITUNWIND_SERVER=server.url, JITUNWIND_LOG="info", DOTNET_EnableDiagnostics_IPC=0,
            DOTNET_EnableDiagnostics_Debugger=0)], cwd=tmp_path)
    assert (result.returncode, result.stdout) == (3, "") and total(server.samples("process_cpu"), "cpu") > 0
    assert [re.sub(r"[\d.]+", "N", line) for line in result.stderr.splitlines()] == [
        "jitunwind: version N is sampling at N Hz", "jitunwind: N stacks were walked; N ms in the signal handler"]
    assert [line for line in trace.read_text().splitlines()
            if re.search("O_WRONLY|O_RDWR|mkdir", line) and not re.search("/comm|/dev/tty", line)] == []


@pytest.mark.parametrize("settings, said, sends", [
    ({"CORECLR_PROFILER": PYROSCOPE}, "PYROSCOPE_PROFILING_ENABLED is not set", False),
    ({"PYROSCOPE_PROFILING_ENABLED": "False"}, None, False),
    ({"JITUNWIND_ENABLED": "off"}, None, False),
    ({"CORECLR_PROFILER": PYROSCOPE, "DD_PROFILING_ENABLED": "'Yes' "}, None, True),
    ({"DD_PROFILING_ENABLED": "0", "PYROSCOPE_PORT_4040_TCP": "tcp://x", "PYROSCOPE_LOG_LEVEL": "debug"}, None, True),
    ({"PYROSCOPE_TENANTID": "a"}, "PYROSCOPE_TENANTID is not a setting", True),
    ({"PYROSCOPE_PROFILING_LOCK_ENABLED": "maybe"}, '"maybe" is not true or false', True),
    ({"JITUNWIND_HEADERS": '{"A": "hunter22\\r\\nB: c"}'}, "JITUNWIND_HEADERS is not a JSON object", True),
    ({"JITUNWIND_TOKEN": "hunter22\nB: c"}, "JITUNWIND_TOKEN has a control character", True),
    ({"JITUNWIND_PASSWORD": "hunter22"}, "needs both a user and a password", True),
])
def test_settings_for_a_server(tmp_path, settings, said, sends):
    with Receiver() as server:
        lines = push_once(tmp_path, PYROSCOPE_SERVER_ADDRESS=server.url, **settings)
    assert (bool(server.pushes), len(lines), os.listdir(tmp_path)) == (sends, bool(said), [])
    assert all(said in line and "hunter22" not in line for line in lines)


@pytest.mark.parametrize("settings, sends", [({}, False), ({"PYROSCOPE_PROFILING_ENABLED": 1}, True), (
    {"PYROSCOPE_PROFILING_ENABLED": 1, "PYROSCOPE_SERVER_ADDRESS": "ftp://localhost"}, False)])
def test_only_pyroscopes_switch_selects_its_default_server(tmp_path, settings, sends):
    """Whatever is sent goes to a proxy of ours, and never to that port."""
    with Receiver() as proxy:
        push_once(tmp_path, JITUNWIND_PROXY=proxy.url, **settings)
    assert [push.path for push in proxy.pushes] == ["http://localhost:4040" + PATH] * sends
    assert len(os.listdir(tmp_path)) == (not sends)


@pytest.mark.parametrize("settings, prefix", [
    ({"JITUNWIND_TOKEN": "secret"}, ""), ({"JITUNWIND_USER": "me", "JITUNWIND_PASSWORD": "secret"}, ""),
    ({"JITUNWIND_HEADERS": '{"X-Api-Key": "secret"}'}, ""), ({}, "me:secret@")])
@everywhere
def test_credentials_go_over_tls_unless_http_is_asked_for(tmp_path, arch, settings, prefix):
    only_if_thorough(arch)
    authority, certificate = make_certificate(tmp_path, "private")
    with Receiver() as plain, Receiver(certificate=certificate) as secure:
        for server in plain, secure:
            push_once(tmp_path, f"{arch}-gnu", JITUNWIND_SERVER=f"{prefix}127.0.0.1:{server.port}",
                      JITUNWIND_CA_FILE=authority, **settings)
        assert plain.attempts == [] and len(secure.pushes) == 1
        push_once(tmp_path, f"{arch}-gnu", JITUNWIND_SERVER=f"http://{prefix}127.0.0.1:{plain.port}", **settings)
        assert len(plain.pushes) == 1


@everywhere
def test_an_endless_answer_is_not_read(tmp_path, arch):
    only_if_thorough(arch)
    written = []

    def answer_for_ever(handler, _):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            written.append(handler.wfile.write(bytes(1 << 20)))

    with Receiver(answer_for_ever) as server:
        assert push_once(tmp_path, f"{arch}-gnu", JITUNWIND_SERVER=server.url) == []
    assert len(server.attempts) == 1 and sum(written) < 32 << 20


@everywhere
def test_a_short_process_does_not_wait_to_try_a_failing_server_again(tmp_path, arch):
    """It waits a tenth of its life, which under emulation is long enough for a second try."""
    only_if_thorough(arch)
    with Receiver(lambda *_: (503, "")) as server:
        lines = push_once(tmp_path, f"{arch}-gnu", JITUNWIND_SERVER=server.url)
    assert 1 <= len(server.attempts) <= 1 + (arch != HOST) and "has not taken the last" in lines[-1]


def test_a_child_does_not_send_under_its_parents_name(tmp_path):
    with Receiver() as server:
        result = run(command("hostile", HOST, 10, ["parent", 1], {
            "JITUNWIND_SERVER": server.url, "JITUNWIND_SERVICE": "shop", "no_proxy": "*"}))
    assert (result.returncode, result.stderr) == (3, "")
    assert {push.labels["service_name"] for push in server.pushes} == {"shop", "shop/hostile"}
