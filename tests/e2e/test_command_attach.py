"""Attaching to a process that started with no agent."""

import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from commands import (SPIN, agent, binary, everywhere, in_namespaces, jitunwind, loader_settings, on, scenarios,
                      service, started)
from harness.places import agent_settings, app, target
from profiles import read, total, totals_command, under
from support import (BUILD, HOST, ROOT, TIMEOUT, count, cpu_time, describe, is_incomplete, only_if_thorough,
                     only_in_a_thorough_run, read_folded, run)
from test_call_tree import is_in_tree, is_right
from test_profiles import compare

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def call_tree(arch, **settings):
    tool, name, *rest = on(arch, app("calltree", arch, 10) / "calltree", 0, **loader_settings(arch), **settings)
    return [tool, name, "--every-instruction", *rest]


def check_tree(path, figure):
    stacks = read_folded(path)
    inside, right = count(stacks, is_in_tree), count(stacks, is_right)
    figure(f"{right} of {inside} right")
    assert inside >= 1000 and right >= 0.999 * inside, describe(stacks, lambda s: is_in_tree(s) and not is_right(s))


def attach_for_cpu_time(arguments, pid, arch):
    """Interrupts it once the process has run long enough, so that a busy machine gives as many samples."""
    seconds = 7 if arch == HOST else 18  # emulated, much of the time goes to collections
    with subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                          start_new_session=True) as tool:
        try:
            wait_until(lambda: is_sampling(pid) or tool.poll() is not None)
            start = cpu_time(pid)
            wait_until(lambda: cpu_time(pid) - start >= seconds or tool.poll() is not None)
            os.kill(descendant(tool.pid), signal.SIGINT)
            _, errors = tool.communicate(timeout=TIMEOUT)
        finally:
            tool.kill()
    assert tool.returncode == 0, errors
    return errors


def descendant(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return descendant(int(children[0])) if children else pid


def timers(pid):
    return Path(f"/proc/{pid}/timers").read_text().count("ID:")


def is_sampling(pid):
    return timers(pid) > 4  # four hold back the signals that end a process


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def leftovers(folder):
    return [name for name in os.listdir(folder) if "jitunwind" in name and not name.endswith(".so")]


@everywhere
def test_three_times_in_a_row(sockets, tmp_path, figure, arch):
    with started(call_tree(arch, TMPDIR=sockets)) as process:
        for _ in range(3):
            errors = attach_for_cpu_time(on(arch, binary(arch), "attach", process.pid, "-o", tmp_path / "cpu.folded",
                                            JITUNWIND_HZ=250, TMPDIR=sockets), process.pid, arch)
            check_tree(tmp_path / "cpu.folded", figure)
            assert "Complete stacks" in errors and timers(process.pid) == 0 and leftovers(sockets) == []
        assert len(set(re.findall(r"\S*libjitunwind-agent\S*", Path(f"/proc/{process.pid}/maps").read_text()))) == 1


@everywhere
def test_from_a_sidecar_as_nobody(tmp_path, figure, arch):
    """Each has its own PID and mount namespaces, and they know the one shared folder by different names."""
    def contained(mount_point, words):
        inside = shlex.join(word.replace(str(ROOT), "/mnt") for word in words)
        return [*in_namespaces("--pid", "--mount-proc"), "sh", "-c",
                f'mount --bind "$0" /mnt && mount --bind "$1" {mount_point} && cd / && '
                f"exec {shlex.join(NOBODY)} {inside}", ROOT, tmp_path]

    tmp_path.chmod(0o777)
    with started(contained("/tmp", call_tree(arch, TMPDIR="/tmp"))) as process:
        attach_for_cpu_time(contained("/media", on(arch, binary(arch), "attach", 1, "-o", "/media/cpu.folded",
                                                   TMPDIR="/media", JITUNWIND_HZ=250)), descendant(process.pid), arch)
    check_tree(tmp_path / "cpu.folded", figure)
    assert (tmp_path / "cpu.folded").stat().st_uid == 65534


@pytest.mark.parametrize("arch, version", [("aarch64", 10), (HOST, 8), (HOST, 10), (f"{HOST}-musl", 10)])
def test_dynamic_methods_from_before_are_unwound_and_named(sockets, tmp_path, arch, version):
    with started(on(arch, scenarios(arch, version), "emitted", TMPDIR=sockets, **loader_settings(arch))):
        (socket,) = sockets.glob("dotnet-diagnostic-*")
        result = jitunwind("attach", "--socket", socket, "-d", 2, "-o", tmp_path / "cpu.folded", arch=arch)
    stacks = read_folded(tmp_path / "cpu.folded")
    assert result.returncode == 0 and SPIN in result.stderr
    for name in ("dynamicClass.Earlier", "Plugins!Plugin.Earlier"):
        assert any(stack[i:i + 4] == ("Scenarios!Program.Main", "Scenarios!Program.Emitted", name, SPIN)
                   for stack in stacks for i in range(len(stack))), describe(stacks, bool)
    assert count(stacks, is_incomplete) == 0


def attaching(sockets, process, output):
    tool = subprocess.Popen(on(HOST, binary(), "attach", process.pid, "-o", output, TMPDIR=sockets),
                            stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: is_sampling(process.pid))
    start = cpu_time(process.pid)
    wait_until(lambda: cpu_time(process.pid) > start + 0.2)
    return tool


def test_a_killed_tool_leaves_nothing_running(sockets, tmp_path):
    with service(sockets) as process:
        tool = attaching(sockets, process, tmp_path / "lost.folded")
        second = jitunwind("attach", process.pid, TMPDIR=sockets, cwd=tmp_path)
        assert second.returncode == 1 and "another attach is profiling" in second.stderr
        tool.kill()
        tool.communicate()
        wait_until(lambda: "jitunwind" not in run(["ps", "-L", "-o", "comm=", str(process.pid)]).stdout)
        assert timers(process.pid) == 0 and leftovers(sockets) == []
        assert jitunwind("attach", process.pid, "-d", 1, "-o", tmp_path / "cpu.folded", TMPDIR=sockets).returncode == 0
        process.terminate()
        assert process.wait(TIMEOUT) == -signal.SIGTERM
    assert [name for name in os.listdir(tmp_path) if "partial" not in name] == ["cpu.folded"]
    assert count(read_folded(tmp_path / "cpu.folded"), lambda s: SPIN in s) > 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_process_that_ends(sockets, tmp_path, number):
    with service(sockets) as process:
        tool = attaching(sockets, process, tmp_path / "cpu.folded")
        time.sleep(1)
        process.send_signal(number)
        _, errors = tool.communicate(timeout=TIMEOUT)
        assert (process.wait(TIMEOUT), tool.returncode) == (-number, 0)
    assert SPIN in errors and SPIN in (tmp_path / "cpu.folded").read_text()


def test_two_signals_at_once_keep_the_profile_and_its_total_is_the_processes(sockets, tmp_path):
    with service(sockets) as process:
        tool = attaching(sockets, process, tmp_path / "cpu.pb.gz")
        start = cpu_time(process.pid)
        wait_until(lambda: cpu_time(process.pid) > start + 1)
        for _ in range(2):  # as timeout(1) does
            tool.terminate()
            time.sleep(0.001)
        least = cpu_time(process.pid) - start
        _, errors = tool.communicate(timeout=TIMEOUT)
    found, used = map(float, re.search(r"CPU time: ([\d.]+) s in the profile, ([\d.]+) s by", errors).groups())
    assert tool.returncode == 0 and found == pytest.approx(used, rel=0.03) and least < used < least + 1.5
    assert {sample.labels["pid"] for sample in read(tmp_path / "cpu.pb.gz")} == {str(process.pid)}


@everywhere
def test_several_types_in_a_folder_whose_name_is_long(sockets, tmp_path, arch):
    folder = sockets / ("d" * (85 - len(str(sockets))))
    folder.mkdir()
    with service(folder, arch) as process:
        assert not list(folder.glob("*-socket"))
        result = jitunwind("attach", process.pid, "-t", "cpu,exception", "-d", 1, "-o", "run.folded", arch=arch,
                           cwd=tmp_path, TMPDIR=folder)
    assert result.returncode == 0, result.stderr
    assert SPIN in (tmp_path / "run-cpu.folded").read_text() and (tmp_path / "run-exception.folded").exists()


def test_beside_an_agent_that_was_there_from_the_start(sockets, tmp_path):
    settings = {**agent_settings(HOST, BUILD), "JITUNWIND_OUTPUT": tmp_path / "whole.folded"}
    with service(sockets, **settings) as process:
        result = jitunwind("attach", process.pid, "-d", 1, "-o", "part.folded", TMPDIR=sockets, cwd=tmp_path)
        process.terminate()
        process.wait(TIMEOUT)
    assert result.returncode == 0, result.stderr
    for name in ("part", "whole"):
        assert count(read_folded(tmp_path / f"{name}.folded"), lambda stack: SPIN in stack) > 0


def test_during_every_storm(sockets, tmp_path):
    storms = "faults+faults+collections+threads+dynamic+collectible+libraries+locks"
    hostile = on(HOST, app("hostile", HOST, 10) / "hostile", storms, 10, TMPDIR=sockets, **loader_settings(HOST))
    with subprocess.Popen(hostile, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        process.stdout.readline()
        results = [jitunwind("attach", process.pid, *duration, "-o", f"{number}.folded", TMPDIR=sockets, cwd=tmp_path,
                             JITUNWIND_HZ=10000) for number, duration in enumerate([("-d", 1), ()])]
        output, _ = process.communicate(timeout=TIMEOUT)
    assert (process.returncode, [result.returncode for result in results]) == (3, [0, 0]) and "jitunwind" not in output
    stacks = read_folded(tmp_path / "1.folded")
    assert count(stacks, lambda stack: "Hostile!Storms.Faults" in stack) > 0.1 * sum(stacks.values())
    assert count(stacks, is_incomplete) < 0.02 * sum(stacks.values())


@pytest.mark.parametrize("arch, version", [(HOST, 10), (HOST, 8), *[("aarch64", 10)] * (HOST != "aarch64")])
def test_while_assemblies_unload(sockets, tmp_path, arch, version):
    """The stalls lengthen the moment in which the runtime still lists the methods of a module that it has destroyed."""
    only_if_thorough(arch)
    if version == 8:
        only_in_a_thorough_run("the run on .NET 10 covers most of the same code")
    for storm in ["collectible+stalls", "instantiations+stalls"] * 3:
        hostile = on(arch, app("hostile", arch, version) / "hostile", storm, 10, TMPDIR=sockets,
                     DOTNET_EnableWriteXorExecute=int(arch == HOST), **loader_settings(arch))
        with subprocess.Popen(hostile, stdout=subprocess.PIPE, text=True) as process:
            process.stdout.readline()
            result = jitunwind("attach", process.pid, "-d", 1, arch=arch, TMPDIR=sockets, cwd=tmp_path)
            process.terminate()
            assert process.wait(TIMEOUT) in (-signal.SIGTERM, 128 + signal.SIGTERM, 3), storm
        assert result.returncode == 0, result.stderr


def test_what_stops_an_attach_is_named(sockets, tmp_path):
    def failure(*arguments):
        result = jitunwind("attach", *arguments, TMPDIR=sockets, cwd=tmp_path)
        assert result.returncode != 0 and os.listdir(tmp_path) == [] and leftovers(sockets) == []
        return result.stderr

    assert "needs a PID, a name or --socket" in failure()
    assert "no diagnostics socket" in failure(os.getpid())
    with service(sockets) as process:
        assert "must end in one of" in failure(process.pid, "-o", "cpu.txt")
        assert f"is for {HOST}-musl" in failure(process.pid, "--agent", agent(f"{HOST}-musl"))
        elsewhere = sockets / "elsewhere"
        elsewhere.mkdir()
        (elsewhere / "socket").hardlink_to(next(sockets.glob("dotnet-diagnostic-*")))
        assert f"it must see {elsewhere} as {sockets}" in failure("--socket", elsewhere / "socket")


def workers(pid):
    return run(["ps", "-L", "-o", "comm=", str(pid)]).stdout.splitlines().count("jitunwind")


def measured_while_attached(sockets, folder, arch, version, kinds, scenario, has_agent=0, **settings):
    """The program works once the command has begun to sample, and the command ends when the program does."""
    arguments = totals_command(target(arch), [scenario, 2], version, TMPDIR=sockets, DOTNET_Lock_SpinCount=0,
                               CORECLR_ENABLE_PROFILING=has_agent, **settings)
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=folder) as process:
        try:
            assert process.stdout.readline() == "ready 1\n"
            # The events of an earlier attach must not be counted again.
            assert jitunwind("attach", process.pid, "-t", "alloc,lock", "-d", 1, "-o", "earlier.html", arch=arch,
                             TMPDIR=sockets, cwd=folder).returncode == 0
            wait_until(lambda: workers(process.pid) == has_agent)
            with subprocess.Popen(on(arch, binary(arch), "attach", process.pid, "-t", kinds, "-o", "%t.pb.gz",
                                     TMPDIR=sockets), cwd=folder, stderr=subprocess.PIPE, text=True) as tool:
                wait_until(lambda: workers(process.pid) > has_agent or tool.poll() is not None)
                said = dict(line.split() for line in process.communicate("", TIMEOUT)[0].splitlines())
                errors = tool.communicate(timeout=TIMEOUT)[1]
        finally:
            process.kill()
    assert tool.returncode == 0, errors
    return said, errors


@pytest.mark.parametrize("arch, version, has_agent", [(HOST, 10, 0), (HOST, 10, 1), (HOST, 8, 0), (HOST, 6, 0), (
    f"{HOST}-musl", 10, 0), *[("aarch64", 10, 0)] * (HOST != "aarch64")])
def test_every_type_matches_what_the_program_measures(sockets, tmp_path, figure, arch, version, has_agent):
    only_if_thorough(arch)
    said, errors = measured_while_attached(
        sockets, tmp_path, arch, version, "all", "attached", has_agent,
        JITUNWIND_PROFILES="alloc,heap,lock", JITUNWIND_OUTPUT="own-%t.pb.gz")

    def pair(kind, method, value, truth):
        return total(under(read(tmp_path / f"{kind}.pb.gz"), f"Known.{method}"), value), said[f"{truth}.{method}"]

    times = {"cpu": pair("cpu", "Compute", "cpu", "cpu")}
    if arch.startswith(HOST):  # user-mode QEMU does not show a blocked thread's registers
        times["wall"] = pair("wall", "Sleep", "wall", "wall")
    events = {"alloc": pair("alloc", "DropSmall", "alloc_space", "bytes"),
              "lock": pair("lock", "Contend", "lock_time", "lock_time"),
              "exception": pair("exception", "Throw", "exception", "exception")}
    if version > 6:
        events["heap"] = pair("heap", "KeepLarge", "inuse_space", "bytes")
    assert ("allocated from now on" if version > 6 else "needs .NET 7 or later") in errors
    compare(figure, times | events, 0.2)
    if has_agent:  # the end of the earlier attach's event session must not disturb it
        assert total(under(read(tmp_path / "own-heap.pb.gz"), "Known.KeepLarge"), "inuse_space") == pytest.approx(
            float(said["bytes.KeepLarge"]), rel=0.2)


def test_a_process_is_found_by_its_name_unless_two_have_it(sockets, tmp_path):
    """The command has its own PID namespace, so it sees no other test's processes."""
    def attach(name):
        return jitunwind("attach", name, "-d", 1, "-o", "cpu.folded", TMPDIR=sockets, cwd=tmp_path,
                         before=in_namespaces("--pid", "--mount-proc"))

    with service(sockets) as first:
        assert 'no .NET process is called "scenario"' in attach("scenario").stderr
        assert attach("Scenarios.dll").returncode == 0 and SPIN in (tmp_path / "cpu.folded").read_text()
        examined = jitunwind("doctor", "scenarios", TMPDIR=sockets, before=in_namespaces("--pid", "--mount-proc"))
        assert examined.stdout.startswith(f"Process {first.pid},"), examined.stdout + examined.stderr
        with service(sockets) as second:
            result = attach("scenarios")
    assert result.returncode == 1
    assert set(result.stderr.split("ids: ")[1].strip().split(", ")) == {str(first.pid), str(second.pid)}
