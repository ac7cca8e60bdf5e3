"""The command's conventions, `record` and `ps`."""

import contextlib
import os
import pty
import re
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time

import pytest

from commands import (SPIN, agent, binary, everywhere, in_namespaces, jitunwind, loader_settings, on, output, record,
                      scenarios, service, started)
from support import (BUILD, HOST, ROOT, TARGETS, TIMEOUT, check, count, is_incomplete, only_if_thorough, pprof,
                     read_folded, run, sampled)

OTHER_ARCH = "x86_64" if HOST == "aarch64" else "aarch64"


def subcommands():
    return re.findall(r"^  (\w+)  ", output("--help"), re.MULTILINE)


@pytest.mark.parametrize("target", TARGETS)
def test_it_is_static_and_knows_its_version(target):
    version = re.search(r'JITUNWIND_VERSION "(.*)"', (ROOT / "libjitunwind/include/jitunwind.h").read_text())[1]
    assert output("--version", arch=target) == f"jitunwind {version}\n"
    assert not re.search("INTERP|NEEDED", check("readelf", "-ld", binary(target)))


def test_help_the_manual_and_the_man_page_name_every_option():
    page = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", ROOT / "docs/jitunwind.1"])
    assert (page.returncode, page.stderr) == (0, "")
    manual = (ROOT / "docs/command.md").read_text() + (ROOT / "docs/report.md").read_text()
    assert {"record", "attach", "ps", "report", "explain", "doctor"} <= set(subcommands())
    for name in subcommands():
        text = output(name, "--help")
        assert re.search(rf"Examples:\n  jitunwind {name}", text)
        for word in [f"jitunwind {name}", *re.findall(r"^  (?:-\w,|   ) (--\w+)", text, re.MULTILINE)]:
            assert word in page.stdout and word in manual


@pytest.mark.parametrize("arguments, status, cause", [
    (["recrod"], 2, 'no command called "recrod"'),
    (["record"], 2, "needs [--] PROGRAM"),
    (["record", "--colour", "true"], 2, "unknown option --colour"),
    (["record", "-o"], 2, "a value must follow -o"),
    (["record", "-d", "1.5", "true"], 2, 'SECONDS must be a whole number above 0, or a time such as 5m, not "1.5"'),
    (["record", "-t", "gpu", "true"], 1, '"gpu" is not a type'),
    (["record", "-d", "1", "-d", "2", "true"], 2, "too many values for option -d"),
    (["record", "--hz", "20000", "true"], 1, "--hz can be at most 10000"),
    (["record", "-o", "cpu.html", "-o", "cpu.txt", "touch", "ran"], 1, "cpu.txt must end in one of"),
    (["record", "no-such-program"], 127, "cannot run no-such-program: No such file"),
    (["record", "/etc/passwd"], 126, "Permission denied"),
    (["record", "-o", "cpu.txt", "touch", "ran"], 1, "must end in one of: .pb.gz, .folded, .speedscope.json, .html"),
    (["record", "-o", "missing/cpu.html", "touch", "ran"], 1, "cannot write missing/cpu.html: No such file"),
    (["record", "-a", "/bin/sh", "touch", "ran"], 1, "is not libjitunwind-agent.so"),
    (["record", "-a", agent(f"{HOST}-musl"), "touch", "ran"], 1, f"is for {HOST}-musl, and the program is for"),
    (["record", "-t", "alloc", "true"], 1, "only cpu and wall profiles work without CoreCLR, and true ran no .NET"),
    (["ps", "a", "b"], 2, "unexpected argument b"),
    (["ps", "missing"], 1, "cannot read missing"),
    (["doctor", "0"], 2, "PID must be"),
    (["doctor", "no-such-service"], 1, "no .NET process is called"),
])
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, arguments, status, cause):
    result = jitunwind(*arguments, cwd=tmp_path, TMPDIR=tmp_path)
    (line,) = result.stderr.splitlines()
    assert line.startswith("jitunwind: ") and cause in line
    assert (result.returncode, result.stdout, os.listdir(tmp_path)) == (status, "", [])


def test_a_full_disk_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([binary(), "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "No space left" in result.stderr


def is_spinning(stack):
    return SPIN in stack and "coreclr_execute_assembly" in stack


@everywhere
def test_record_writes_the_profile_and_a_true_summary(tmp_path, sockets, arch):
    result = run(record(arch, sockets, "-o", "cpu.folded", program=[scenarios(arch), "spin", 1000]), cwd=tmp_path,
                 stdin=subprocess.DEVNULL)
    assert (result.returncode, result.stdout) == (3, "done\n"), result.stderr
    stacks = read_folded(tmp_path / "cpu.folded")
    total = sum(stacks.values())
    assert count(stacks, is_spinning) > 10
    own = float(re.search(rf"([\d.]+)% .* {SPIN}\n", result.stderr)[1])
    rounding = 200 / total  # of the lines for unsampled time
    assert own == pytest.approx(100 * count(stacks, lambda stack: stack[-1] == SPIN) / total, abs=rounding)
    complete = float(re.search(r"Complete stacks: (.*)%\nWrote cpu.folded\n$", result.stderr)[1])
    in_sight = count(stacks, lambda stack: not re.match(r"\[unsampled: (start-up|profiler|end)", stack[0]))
    whole = count(sampled(stacks), lambda stack: not is_incomplete(stack))
    assert complete == pytest.approx(100 * whole / in_sight, abs=rounding)
    assert "\033" not in result.stderr
    assert (os.listdir(tmp_path), os.listdir(sockets)) == (["cpu.folded"], [])


@pytest.mark.parametrize("built_for", ["gnu", "musl"])
@pytest.mark.parametrize("libc", ["gnu", "musl"])
def test_the_binary_alone_has_the_agent_for_either_libc(tmp_path, built_for, libc):
    shutil.copy(binary(f"{HOST}-{built_for}"), tmp_path)
    target = f"{HOST}-{libc}"
    result = run(on(HOST, "./jitunwind", "record", scenarios(target), "spin", 300, **loader_settings(target)),
                 cwd=tmp_path)
    assert result.returncode == 3, result.stderr
    assert SPIN in pprof("-top", "jitunwind.pb.gz", cwd=tmp_path).stdout


def test_a_build_without_musl_has_its_own_agent_alone(tmp_path):
    command = BUILD / f"obj/{HOST}-gnu/command"
    result = run([command, "record", scenarios(), "spin", "300"], cwd=tmp_path)
    assert result.returncode == 3 and SPIN in result.stderr
    result = run([command, "record", scenarios(f"{HOST}-musl")], cwd=tmp_path)
    assert result.returncode == 1 and f"no agent for {HOST}-musl; name one with --agent" in result.stderr
    assert "INTERP" not in check("readelf", "-l", command)


@pytest.mark.skipif(HOST == "aarch64", reason="the test above runs on ARM64 here")
def test_it_picks_musl_on_an_arm64_kernel(tmp_path):
    target = "aarch64-musl"
    settings = [f"{name}={value}" for name, value in loader_settings(target).items()]
    result = run(on(target, "--system", *settings, binary("aarch64"), "record", "-o", tmp_path / "cpu.folded",
                    scenarios(target), "spin", 500))
    assert result.returncode == 3, result.stdout
    assert count(read_folded(tmp_path / "cpu.folded"), is_spinning) > 3


def test_an_installed_or_given_agent_comes_before_the_built_in_one(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").mkdir()
    command = shutil.copy(binary(), tmp_path / "bin")
    for name in ("lib/libjitunwind-agent.so", "given.so"):
        (tmp_path / name).write_bytes(agent().read_bytes() + name.encode())
    for options, name in [([], "lib/libjitunwind-agent.so"), (["--agent", "given.so"], "given.so")]:
        result = run([command, "record", *options, "sh", "-c",
                      f'grep -rq {name} "$(dirname "$CORECLR_PROFILER_PATH")" && exit 7'], cwd=tmp_path)
        assert result.returncode == 7, result.stdout + result.stderr


def test_a_program_of_another_architecture_is_refused(tmp_path):
    if not scenarios(OTHER_ARCH).exists():
        pytest.skip(f"{OTHER_ARCH} is not built on this machine")
    result = jitunwind("record", scenarios(OTHER_ARCH), cwd=tmp_path)
    assert result.returncode == 1 and f"no agent for {OTHER_ARCH}-gnu" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["term", "interrupt"])
def test_record_passes_on_a_signal_and_ends_as_the_program_does(tmp_path, sockets, number):
    program = [scenarios(), "forever", 300]
    statuses = []
    for arguments in (on(HOST, *program, TMPDIR=sockets), record(HOST, sockets, "-o", "cpu.folded", program=program)):
        with started(["env", "--default-signal=INT", *arguments], cwd=tmp_path) as process:
            process.send_signal(number)
            statuses.append(process.wait(TIMEOUT))
    assert statuses[0] == statuses[1] != 0
    assert count(read_folded(tmp_path / "cpu.folded"), is_spinning) > 3


def test_after_the_duration_the_file_is_there_and_the_program_runs_on(tmp_path, sockets):
    path = tmp_path / "cpu.folded"
    with started(record(HOST, sockets, "-d", "1s", "-o", path, program=[scenarios(), "forever", 0])) as process:
        deadline = time.monotonic() + 60
        while not path.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        early = read_folded(path)
        time.sleep(1)
        assert process.poll() is None
        process.terminate()
        process.wait(TIMEOUT)
    assert 3 < count(early, is_spinning) <= 110
    assert read_folded(path) == early


def test_record_leaves_a_tracer_its_place_and_takes_other_types(tmp_path, sockets):
    tracer = {"CORECLR_ENABLE_PROFILING": "1", "CORECLR_PROFILER": "{846F5F1C-F9AE-4B07-969E-05C26BC060D8}"}
    program = ["sh", "-c", 'echo "$CORECLR_PROFILER"; exec "$0" spin 1000', scenarios()]
    result = run(record(HOST, sockets, "-t", "wall", "-o", "wall.folded", program=program), cwd=tmp_path,
                 env={**os.environ, **tracer, "PYROSCOPE_PROFILING_ENABLED": "0"})
    assert result.stdout.split() == [tracer["CORECLR_PROFILER"], "done"] and "\nwall: " in result.stderr
    assert count(read_folded(tmp_path / "wall.folded"), is_spinning) == pytest.approx(1e9, rel=0.5)


def test_the_profile_is_kept_if_its_folder_goes_meanwhile(tmp_path, sockets):
    (tmp_path / "out").mkdir()
    result = run(record(HOST, sockets, "-o", "out/cpu.html", program=["sh", "-c", 'rmdir out; "$0" spin 300; true',
                                                                      scenarios()]), cwd=tmp_path)
    assert result.returncode == 1
    assert SPIN in pprof("-top", re.search("kept in (.*)", result.stderr)[1], cwd=tmp_path).stdout


def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_profile(tmp_path, sockets):
    ours, theirs = pty.openpty()
    arguments = record(HOST, sockets, "-o", "cpu.folded", program=[scenarios(), "forever", 300])
    with subprocess.Popen(["setsid", "--ctty", "env", "--default-signal=INT", "TERM=xterm", *arguments], stdin=theirs,
                          stdout=theirs, stderr=theirs, cwd=tmp_path) as process:
        os.close(theirs)
        shown = b""
        try:
            while b"ready" not in shown or b"[jitunwind: profiling, 1 s]" not in shown:
                shown += os.read(ours, 4096)
            os.write(ours, b"\x03")
            while b"Wrote cpu.folded" not in shown:
                shown += os.read(ours, 4096)
            process.wait(TIMEOUT)
        finally:
            os.close(ours)
    assert count(read_folded(tmp_path / "cpu.folded"), is_spinning) > 3


def rows(listing):
    header, *lines = listing.splitlines()
    assert header.split() == ["PID", ".NET", "TARGET", "SOCKET", "COMMAND"]
    return [line.split(None, 4) for line in lines]


def runtime_version(arch, version):
    settings = (scenarios(arch, version).parent / "scenarios.runtimeconfig.json").read_text()
    return re.search(r'"version": "(.*?)"', settings)[1]


@pytest.mark.parametrize("target, version", [("aarch64-gnu", 10), (f"{HOST}-gnu", 8), (f"{HOST}-musl", 10)])
def test_ps_lists_a_process_and_skips_a_stale_socket(sockets, target, version):
    arch = target.removesuffix("-gnu")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(sockets / "dotnet-diagnostic-1-1-socket"))
    with service(sockets, arch, version) as process:
        ((pid, runtime, platform, path, command),) = rows(output("ps", arch=arch, TMPDIR=sockets))
    assert (int(pid), runtime, platform) == (process.pid, runtime_version(arch, version), target)
    assert re.fullmatch(rf"{sockets}/dotnet-diagnostic-{pid}-\d+-socket", path) and command.endswith(" forever 0")
    result = jitunwind("ps", sockets, arch=arch)
    assert (result.returncode, result.stdout) == (0, "") and "no .NET process answers" in result.stderr


def test_ps_from_a_sidecar_that_shares_only_the_folder(sockets):
    container = in_namespaces("--pid", "--mount-proc")
    with service(sockets, f"{HOST}-musl", before=container):
        ((pid, _, platform, _, command),) = rows(output("ps", before=container, TMPDIR=sockets))
    assert (pid, platform) == ("1", f"{HOST}-musl") and command.endswith(" forever 0")


def test_ps_and_doctor_reach_into_a_container_from_its_host(sockets):
    """The host is a PID namespace too, so that it sees no process but these."""
    (sockets / "private").mkdir()
    script = """unshare --pid --mount-proc --fork sh -c 'mount -t tmpfs none private && TMPDIR=$PWD/private exec "$0" \\
        forever 0' "$0" | { read -r ready; pid=$(pgrep -x scenarios); echo $pid; "$1" ps --all; "$1" doctor $pid
        kill -9 $pid; }"""
    result = run([*in_namespaces("--pid", "--mount-proc"), "env", f"TMPDIR={sockets}", "sh", "-c", script, scenarios(),
                  binary()], cwd=sockets)
    pid, _, row, *diagnosis = result.stdout.splitlines()
    assert row.split()[0] == pid != "1"
    assert row.split()[3].startswith(f"/proc/{pid}/root{sockets}/private/dotnet-diagnostic-1-")
    assert diagnosis[0].startswith(f"Process {pid}, on .NET 10") and diagnosis[-1] == "No problem was found."


def ipc(kind, payload):
    return b"DOTNET_IPC_V1\0" + struct.pack("<HBBH", 20 + len(payload), 0xff, kind, 0) + payload


def utf16(*texts):
    return b"".join(struct.pack("<I", len(text) + 1) + (text + "\0").encode("utf-16-le") for text in texts)


@contextlib.contextmanager
def mock_runtime(folder, replies):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(folder / "dotnet-diagnostic-5-1-socket"))
        server.listen()

        def serve():
            for reply in replies:
                with server.accept()[0] as connection:
                    connection.recv(20)
                    connection.sendall(reply)

        threading.Thread(target=serve, daemon=True).start()
        yield


@pytest.mark.parametrize("replies, cause", [
    ([], "no answer in time"),
    ([b"HTTP/1.1 400 Bad Request\r\n\r\n"], "not a .NET runtime's"),
    ([ipc(0, bytes(100))[:50]], "not a .NET runtime's"),
    ([ipc(0, bytes(28) + b"\xff\xff\xff\xff")], "not a .NET runtime's"),
    ([ipc(0xff, b"\x85\x13\x13\x80")] * 2, "the runtime refused"),
], ids=["silent", "other", "cut", "long", "refusal"])
def test_ps_says_what_is_wrong_with_a_socket(sockets, replies, cause):
    with mock_runtime(sockets, replies):
        result = jitunwind("ps", sockets)
    assert result.stdout == "" and cause in result.stderr


def test_ps_falls_back_for_an_older_runtime_and_keeps_its_words_as_text(sockets):
    info = struct.pack("<Q16x", 5) + utf16("app \033[2J\nGröße \x9b", "Linux", "riscv64", "app", "6.0.36+abc")
    with mock_runtime(sockets, [ipc(0xff, b"\x85\x13\x13\x80"), ipc(0, info)]):
        _, row = output("ps", sockets).splitlines()
    assert " 6.0.36 " in row and row.endswith("app ?[2J?Größe ??")


def test_ps_reaches_a_socket_whose_path_is_too_long_for_an_address(sockets):
    link = sockets / ("[long]*" * 20)
    link.symlink_to(sockets)
    with mock_runtime(sockets, [ipc(0, bytes(28) + utf16("app", "Linux", "x64", "app", "9.0.1", "linux-x64"))]):
        assert rows(output("ps", link))[0][1] == "9.0.1"


@everywhere
def test_only_a_run_that_succeeds_replaces_a_file_and_its_mode_stays(tmp_path, sockets, arch):
    only_if_thorough(arch)
    profile = tmp_path / "cpu.folded"
    profile.write_text("earlier 1\n")
    profile.chmod(0o600)

    def attempt(status, *options):
        script = tmp_path / "script"
        script.write_text(f"#!/bin/sh\n{shlex.join(on(arch, scenarios(arch), 'spin', 300))}\nexit {status}\n")
        script.chmod(0o755)
        return jitunwind("record", "-o", profile, *options, script, arch=arch, TMPDIR=sockets)

    assert "the program failed" in attempt(1).stderr
    assert "there are no samples" in attempt(0, "-t", "exception").stderr
    assert profile.read_text() == "earlier 1\n" and SPIN in (tmp_path / "cpu-2.folded").read_text()
    assert attempt(0).returncode == 0
    assert SPIN in profile.read_text() and profile.stat().st_mode & 0o777 == 0o600
