"""Each of `doctor`'s diagnoses, with its fault set up."""

import contextlib
import http.server
import re
import shutil
import socket
import threading

import pytest

from commands import CLSID, agent, everywhere, in_namespaces, jitunwind, on, scenarios, service
from harness.places import app
from profiles import read
from support import BUILD, HOST, run

PYROSCOPE = "{BD1A650D-AC5D-4896-B64F-D6FA25D6B26A}"
TRACER = "{846F5F1C-F9AE-4B07-969E-05C26BC060D8}"
DENY = BUILD / f"{HOST}-gnu/tests/deny"


def healthy(arch=HOST):
    return {"CORECLR_ENABLE_PROFILING": 1, "CORECLR_PROFILER": CLSID, "CORECLR_PROFILER_PATH": agent(arch)}


def problems(result):
    found = re.findall(r"^PROBLEM +(.*)\n +fix: +(.+)$", result.stdout, re.MULTILINE)
    assert (result.returncode, result.stderr) == (1 if found else 0, ""), result.stdout
    return [" / ".join(pair) for pair in found]


def examine(arch=HOST, before=(), **settings):
    return jitunwind("doctor", "--program", scenarios(arch), arch=arch, before=before, **{**healthy(arch), **settings})


def fill(settings, arch, folder):
    """The other architecture's agent is this one's with another machine in its header, so any host has one."""
    content = agent(arch).read_bytes()
    (folder / "alien.so").write_bytes(content[:18] + (b"\x3e" if arch == "aarch64" else b"\xb7") + content[19:])
    (folder / "text.so").write_text("<html>404</html>")
    places = {"AGENT": agent(arch), "MUSL": agent(f"{arch}-musl"), "HERE": folder,
              "FOREIGN": scenarios(arch).parent / "libclrjit.so"}
    return {name: value and re.sub("|".join(places), lambda word: str(places[word[0]]), value)
            for name, value in settings.items()}


BESIDE_A_TRACER = {"CORECLR_PROFILER": TRACER, "CORECLR_PROFILER_PATH": "FOREIGN",
                   "CORECLR_ENABLE_NOTIFICATION_PROFILERS": "1", "CORECLR_NOTIFICATION_PROFILERS": f"AGENT={CLSID};"}
STAND_IN = {"CORECLR_PROFILER": PYROSCOPE, "JITUNWIND_OUTPUT": "HERE/cpu.folded"}
UNSET = dict.fromkeys(healthy())

# The runtime, too, must load no agent with these.
FATAL = {
    "off": ({"CORECLR_ENABLE_PROFILING": "true"}, "not switched on / set CORECLR_ENABLE_PROFILING=1"),
    "spelling": ({**UNSET, "DOTNET_ENABLE_PROFILING": "1", "DOTNET_PROFILER": CLSID, "DOTNET_PROFILER_PATH": "AGENT"},
                 "ignores DOTNET_PROFILER"),
    "architecture": ({"CORECLR_PROFILER_PATH": "HERE/alien.so"}, "wrong architecture: .* from the build for ARCH-gnu"),
    "libc": ({"CORECLR_PROFILER_PATH": "MUSL"}, "wrong C library: .* is for musl, not gnu"),
    "no-path": ({"CORECLR_PROFILER_PATH": None}, "CORECLR_PROFILER_PATH is not set"),
    "missing": ({"CORECLR_PROFILER_PATH": "HERE/gone.so"}, "gone.so.*No such file"),
    "folder": ({"CORECLR_PROFILER_PATH": "HERE"}, "Is a directory"),
    "text": ({"CORECLR_PROFILER_PATH": "HERE/text.so"}, "not a shared library"),
    "not-ours": ({"CORECLR_PROFILER_PATH": "FOREIGN"}, "which is not the agent"),
    "override": ({"CORECLR_PROFILER_PATH_64": "HERE/gone.so"}, "CORECLR_PROFILER_PATH_64 names"),
    "clsid": ({"CORECLR_PROFILER": TRACER}, f"wrong CLSID.* / set CORECLR_PROFILER={CLSID}"),
    "braces": ({"CORECLR_PROFILER": CLSID[1:-1]}, "wrong CLSID"),
    "diagnostics": ({"DOTNET_EnableDiagnostics": "0"}, "switched off by DOTNET_EnableDiagnostics=0"),
    "complus": ({"COMPlus_EnableDiagnostics_Profiler": "0"}, "COMPlus_EnableDiagnostics_Profiler=0"),
    "tracer": ({"CORECLR_PROFILER": TRACER, "CORECLR_PROFILER_PATH": "FOREIGN"},
               "another profiler .* / .*CORECLR_NOTIFICATION_PROFILERS"),
    "pyroscope": ({**STAND_IN, "CORECLR_PROFILER_PATH": "FOREIGN"}, "another profiler"),
    "disabled": ({**STAND_IN, "PYROSCOPE_PROFILING_ENABLED": "0"}, "switches the agent off"),
    "semicolon": ({**BESIDE_A_TRACER, "CORECLR_NOTIFICATION_PROFILERS": f"AGENT={CLSID}"}, "no final semicolon"),
    "list-off": ({**BESIDE_A_TRACER, "CORECLR_ENABLE_NOTIFICATION_PROFILERS": None}, "is not switched on"),
    "list-clsid": ({**BESIDE_A_TRACER, "CORECLR_NOTIFICATION_PROFILERS": f"AGENT={TRACER};"}, "wrong CLSID in"),
    "list-path": ({**BESIDE_A_TRACER, "CORECLR_NOTIFICATION_PROFILERS": f"FOREIGN={CLSID};"}, "another profiler's"),
}
OTHERS = {
    "stale-wrapper": ({"LD_PRELOAD": "HERE/Pyroscope.Linux.ApiWrapper.x64.so"}, "No such file.* / take it out"),
    "alien-wrapper": ({"LD_PRELOAD": "FOREIGN:HERE/alien.so"}, "wrong architecture: LD_PRELOAD"),
    "musl-wrapper": ({"LD_PRELOAD": "MUSL"}, "wrong C library: LD_PRELOAD"),
    "not-enabled": ({"CORECLR_PROFILER": PYROSCOPE}, "PYROSCOPE_PROFILING_ENABLED is not set"),
    "setting": ({"JITUNWIND_HZ": "fast", "JITUNWIND_LOG": "off"}, 'JITUNWIND_HZ="fast"'),
    "output": ({"JITUNWIND_OUTPUT": "HERE/gone/cpu.html"}, "cannot be written in .*gone: No such file"),
}
HEALTHY = {"ours": {}, "lower-case": {"CORECLR_PROFILER": CLSID.lower()}, "pyroscope": STAND_IN,
           "beside": BESIDE_A_TRACER}


def is_profiled(folder, settings):
    run(on(HOST, scenarios(), "spin", 0, **{**healthy(), **settings, "JITUNWIND_OUTPUT": folder / "cpu.folded"}))
    return (folder / "cpu.folded").exists()


@everywhere
@pytest.mark.parametrize("fault", [*FATAL, *OTHERS])
def test_a_fault_in_the_environment(tmp_path, arch, fault):
    settings, diagnosis = {**FATAL, **OTHERS}[fault]
    settings = fill(settings, arch, tmp_path)
    (problem,) = problems(examine(arch, **settings))
    assert re.search(diagnosis.replace("ARCH", arch), problem)
    if arch == HOST and fault in FATAL:
        assert not is_profiled(tmp_path, settings)


@everywhere
@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_environment(tmp_path, arch, kind):
    settings = fill(HEALTHY[kind], arch, tmp_path)
    assert problems(examine(arch, **settings)) == []
    assert arch != HOST or is_profiled(tmp_path, settings)


def test_no_profiler_and_a_needless_wrapper_are_only_notes(tmp_path):
    wrapper = shutil.copy(scenarios().parent / "libclrjit.so", tmp_path / "Pyroscope.Linux.ApiWrapper.x64.so")
    result = examine(**UNSET, LD_PRELOAD=wrapper)
    assert problems(result) == []
    assert re.search("note +no profiler is set.*\n(note .*\n)?note .*which the agent does not need", result.stdout)


@pytest.mark.parametrize("call, manner, diagnosis", [
    ("timer_create", [], "PROBLEM .*timer_create is blocked: Operation not permitted"),
    ("timer_settime", [], "PROBLEM .*timer_settime is blocked"),
    ("process_vm_readv", [], "note .*process_vm_readv is refused"),
    ("process_vm_readv", ["--kill"], "PROBLEM .*process_vm_readv is blocked, and kills"),
])
def test_a_blocked_system_call(call, manner, diagnosis):
    result = examine(before=[DENY, *manner, call])
    assert re.search(diagnosis, result.stdout) and len(problems(result)) == diagnosis.count("PROBLEM")


@everywhere
def test_a_healthy_process(sockets, arch):
    with service(sockets, arch, **healthy(arch)) as process:
        result = jitunwind("doctor", process.pid, arch=arch, TMPDIR=sockets, CORECLR_PROFILER=TRACER)
    assert problems(result) == [] and f"({arch}-gnu)" in result.stdout and "the agent is loaded" in result.stdout


def test_a_process_with_diagnostics_off(sockets):
    with service(sockets, DOTNET_EnableDiagnostics_IPC=0) as process:
        absence, cause = problems(jitunwind("doctor", process.pid, TMPDIR=sockets))
    assert "no diagnostics socket" in absence and "DOTNET_EnableDiagnostics_IPC=0, so nothing can attach" in cause
    result = jitunwind("doctor", process.pid, TMPDIR=sockets)
    assert result.returncode == 1 and f"there is no process {process.pid}" in result.stderr


def test_a_process_on_musl_with_the_agent_for_glibc(sockets):
    with service(sockets, f"{HOST}-musl", **healthy()) as process:
        found = problems(jitunwind("doctor", process.pid, TMPDIR=sockets))
    assert len(found) == 1 and "is for gnu, not musl" in found[0]


def test_a_process_that_did_not_load_the_agent(sockets):
    with service(sockets, **{**healthy(), "CORECLR_PROFILER_PATH": "./late.so"}) as process:
        shutil.copy(agent(), sockets / "late.so")
        (problem,) = problems(jitunwind("doctor", process.pid, TMPDIR=sockets))
    assert "has not loaded ./late.so" in problem


def test_a_process_with_two_versions_of_the_library(sockets):
    library = BUILD / f"{HOST}-gnu/lib/libjitunwind.so"
    (sockets / "other.so").write_bytes(re.sub(rb"jitunwind \d", b"jitunwind 9", library.read_bytes()))
    found = []
    for preloaded in (library, sockets / "other.so"):
        with service(sockets, **healthy(), LD_PRELOAD=preloaded) as process:
            found.append(problems(jitunwind("doctor", process.pid, TMPDIR=sockets)))
    assert found[0] == [] and len(found[1]) == 1 and "jitunwind 9." in found[1][0].replace("has 9", "has jitunwind 9")


def test_a_process_under_a_filter(sockets):
    with service(sockets, before=[DENY, "timer_create"]) as process:
        outside = jitunwind("doctor", process.pid, TMPDIR=sockets)
        (problem,) = problems(jitunwind("doctor", process.pid, before=[DENY, "timer_create"], TMPDIR=sockets))
    assert "system calls are not checked" in outside.stdout and "timer_create is blocked" in problem


def test_from_a_sidecar(sockets):
    container = in_namespaces("--pid", "--mount-proc")
    with service(sockets, before=container, **{**healthy(), "CORECLR_PROFILER": TRACER}):
        (path,) = sockets.glob("dotnet-diagnostic-*")
        for arguments in ([1], ["--socket", path]):
            result = jitunwind("doctor", *arguments, before=[*container, "sh", "-c", '"$@"; exit', "sh"],
                               TMPDIR=sockets)
            (problem,) = problems(result)
            assert "wrong CLSID" in problem and "files are out of reach" in result.stdout


@contextlib.contextmanager
def server(status):
    """Its address on loopback, and the requests that it got."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.path, self.headers["Authorization"], self.headers["Content-Length"]))
            body = f"not for {self.headers['Authorization']}".encode()
            self.send_response(status)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{mock.server_port}", requests
        finally:
            mock.shutdown()


@everywhere
@pytest.mark.parametrize("status, diagnosis", [
    (200, None), (401, "answered 401: not for Bearer .* / check .*JITUNWIND_TOKEN"),
    (404, "answered 404.* / .*base address"), (503, "refuses: .* answered 503")])
def test_a_server_that_refuses(arch, status, diagnosis):
    with server(status) as (address, requests):
        result = examine(arch, JITUNWIND_SERVER=address, JITUNWIND_TOKEN="hunter2", no_proxy="*")
    assert requests == [("/push.v1.PusherService/Push", "Bearer hunter2", "0")] and "hunter2" not in result.stdout
    assert [bool(re.search(diagnosis, problem)) for problem in problems(result)] == [True] * bool(diagnosis)


def test_a_server_that_is_not_listening():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (problem,) = problems(examine(JITUNWIND_SERVER=f"127.0.0.1:{closed.getsockname()[1]}", no_proxy="*"))
    assert "cannot be reached" in problem


def test_a_processs_server_is_asked_with_its_own_settings(sockets):
    with server(403) as (address, requests), server(200) as (ours, strays), \
            service(sockets, PYROSCOPE_SERVER_ADDRESS=address, no_proxy="*") as process:
        (problem,) = problems(jitunwind("doctor", process.pid, TMPDIR=sockets, JITUNWIND_SERVER=ours, http_proxy=ours))
    assert f"{address} answered 403" in problem and (len(requests), strays) == (1, [])


READ_ONLY_ROOT = {10: {"DOTNET_EnableDiagnostics_IPC": 0, "DOTNET_EnableDiagnostics_Debugger": 0},
                  6: {"DOTNET_EnableDiagnostics": 0}}


@pytest.mark.parametrize("version", READ_ONLY_ROOT)
def test_the_settings_for_a_read_only_root_work_and_are_no_problem(tmp_path, version):
    settings = {**healthy(), **READ_ONLY_ROOT[version], "JITUNWIND_OUTPUT": tmp_path / "cpu.folded"}
    with service(tmp_path, version=version, TMPDIR="/proc/none", **settings) as process:
        result = jitunwind("doctor", process.pid)
    assert problems(result) == [] and "the agent is loaded" in result.stdout


@everywhere
@pytest.mark.parametrize("hook, starts", [(BUILD / "managed/Jitunwind.dll", True), ("/gone/Jitunwind.dll", False),
                                          ("lib/Jitunwind.dll", False), (agent(), False)])
def test_a_start_up_hook_that_stops_the_runtime_is_found(arch, hook, starts):
    assert len(problems(examine(arch, DOTNET_STARTUP_HOOKS=hook))) == (not starts)
    if arch == HOST:
        assert (run(on(HOST, scenarios(), "spin", 0, DOTNET_STARTUP_HOOKS=hook)).returncode == 3) == starts


def test_net_11_reads_the_other_spelling(tmp_path):
    program = app("totals", HOST, 11) / "totals"
    settings = {"DOTNET_ENABLE_PROFILING": 1, "DOTNET_PROFILER": CLSID, "DOTNET_PROFILER_PATH": agent()}
    assert problems(jitunwind("doctor", "--program", program, **settings)) == []
    (problem,) = problems(jitunwind("doctor", "--program", program, **settings | {"DOTNET_PROFILER_PATH": "/gone.so"}))
    assert "gone.so" in problem
    assert run(on(HOST, program, "labels", 0.2, JITUNWIND_OUTPUT=tmp_path / "cpu.pb.gz", **settings)).returncode == 3
    assert any(sample.labels for sample in read(tmp_path / "cpu.pb.gz"))  # so Jitunwind.dll found the agent
