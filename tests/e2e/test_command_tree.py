"""`record` on a whole tree of processes, and on programs that end badly."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from commands import (SPIN, binary, everywhere, jitunwind, loader_settings, on, record, scenarios, started)
from harness.places import app
from profiles import read, total
from support import (BUILD, HOST, TIMEOUT, check, count, cpu_of_children, cpu_time, only_in_a_thorough_run, read_folded,
                     run)

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


def by_label(samples, label, method=None):
    seconds = Counter()
    for sample in samples:
        if method is None or any(method in frame for frame in sample.stack):
            seconds[sample.labels.get(label)] += sample.values["cpu"] / 1e9
    return seconds


@everywhere
def test_every_process_is_in_one_profile(tmp_path, sockets, figure, arch):
    musl = f"{arch}-musl"
    script = (f"{shlex.join(on(arch, scenarios(arch), 'names', 300))} & "
              f"{shlex.join(on(musl, scenarios(musl), 'spin', 1500, **loader_settings(musl)))}; "
              "env -u LD_PRELOAD timeout 1 sh -c 'while :; do :; done'; wait; times >times")
    arguments = [*on(arch, binary(arch), "record", "-o", "cpu.pb.gz", "-o", "cpu.folded", TMPDIR=sockets), "--"]
    (tmp_path / "script").write_text(f"#!/bin/bash\n{script}\n")
    (tmp_path / "script").chmod(0o755)
    result = run([*arguments, "./script"], cwd=tmp_path)
    assert result.returncode == 0 and "jitunwind:" not in result.stderr, result.stderr
    samples = read(tmp_path / "cpu.pb.gz")
    used = sum(60 * int(minutes) + float(seconds)
               for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", (tmp_path / "times").read_text()))
    figure(f"{total(samples, 'cpu') / 1e9 / used - 1:+.1%}")

    assert total(samples, "cpu") / 1e9 == pytest.approx(used, rel=0.03)
    printed = re.search(r"CPU time: ([\d.]+) s in the profile, ([\d.]+) s by the kernel's count", result.stderr)
    assert [float(number) for number in printed.groups()] == pytest.approx([used, used], rel=0.03)
    (namer,) = by_label(samples, "pid", "Program.Names")
    assert len(by_label(samples, "pid", SPIN)) == 2 and list(by_label(samples, "process_name", SPIN)) == ["scenarios"]
    assert list(by_label(samples, "thread_id", "Program.Names")) == [namer]
    assert by_label(samples, "process_name", "[unsampled: no agent]")["sh"] > 0.1
    assert re.search(rf"[\d.]+% +{namer}  scenarios ", result.stderr)
    assert {stack[0] for stack in read_folded(tmp_path / "cpu.folded") if "Scenarios!Program.Names" in stack} == {
        f"[process: scenarios {namer}]"}


def test_the_agents_own_threads_count_once(tmp_path, sockets):
    """The thread that subscribes to the runtime's events starts while the others are being listed."""
    before = cpu_of_children()
    # This scenario prints nothing. The console would start a thread whose signals are blocked for a moment.
    program = [scenarios(HOST), "native-exit", 2000]
    result = run(record(HOST, sockets, "-t", "cpu,lock", "-o", "%t.pb.gz", program=program), cwd=tmp_path)
    samples = read(tmp_path / "cpu.pb.gz")
    frames = {frame for sample in samples for frame in sample.stack}
    assert "[unsampled: profiler]" in frames and "[unsampled: signal blocked]" not in frames, result.stderr
    assert 0.5 < total(samples, "cpu") / 1e9 < cpu_of_children() - before + 0.02


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to change user")
def test_a_child_that_changes_user_is_profiled_and_one_that_drops_the_agent_is_named(tmp_path, sockets):
    sockets.chmod(0o755)
    copy = shutil.copytree(scenarios().parent, sockets / "app") / "scenarios"
    script = f"{NOBODY} {copy} spin 500; env -u CORECLR_PROFILER {copy} names 500"
    result = run(record(HOST, sockets, "-o", "cpu.folded", program=["sh", "-c", script]), cwd=tmp_path)
    assert re.search(r"process \d+ \(scenarios\) ran .NET code, but did not load the agent", result.stderr)
    stacks = read_folded(tmp_path / "cpu.folded")
    assert count(stacks, lambda stack: SPIN in stack) > 5 and stacks["[unsampled: no agent]",] > 5


PROJECT = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFramework>net10.0</TargetFramework><NuGetAudit>false</NuGetAudit>{}</PropertyGroup>{}
</Project>"""
HOT = """public class Mine {
    [System.Runtime.CompilerServices.MethodImpl(8)] public static void Hot() {
        for (var watch = System.Diagnostics.Stopwatch.StartNew(); watch.ElapsedMilliseconds < 1500;) { }
    }
"""
TEST_PACKAGES = """<ItemGroup><PackageReference Include="Microsoft.NET.Test.Sdk" Version="18.0.1" />
    <PackageReference Include="xunit" Version="2.9.3" />
    <PackageReference Include="xunit.runner.visualstudio" Version="3.1.5" /></ItemGroup>"""
INLINE_TASK = """<UsingTask TaskName="Mine" TaskFactory="RoslynCodeTaskFactory"
    AssemblyFile="$(MSBuildToolsPath)/Microsoft.Build.Tasks.Core.dll"><Task><Code Type="Class" Language="cs">
    <![CDATA[%s public override bool Execute() { Hot(); return true; } }]]></Code></Task></UsingTask>
    <Target Name="Mine" BeforeTargets="Build"><Mine /></Target>""" % HOT.replace(
    "Mine {", "Mine : Microsoft.Build.Utilities.Task {")


@pytest.mark.parametrize("tool, process", [("run", "app"), ("test", "testhost"), ("build", "dotnet"), ("pwsh", "pwsh")])
def test_the_users_method_is_under_its_own_process(sockets, tool, process):
    if tool != "run":
        only_in_a_thorough_run("restores packages, or builds for long")
    properties, items, source = {
        "run": ("<OutputType>Exe</OutputType>", "", HOT + "static void Main() => Hot(); }"),
        "test": ("", TEST_PACKAGES, HOT + "[Xunit.Fact] public void Test() => Hot(); }"),
    }.get(tool, ("", INLINE_TASK, ""))
    folder = sockets / "project"  # outside the checkout, whose settings would apply
    folder.mkdir()
    (folder / "app.csproj").write_text(PROJECT.format(properties, items))
    (folder / "Mine.cs").write_text(source)
    program = ["dotnet", tool, "--disable-build-servers"]
    if tool == "pwsh":
        installed = BUILD / "powershell"
        if not installed.exists():
            check("dotnet", "tool", "install", "PowerShell", "--version", "7.6.10", "--tool-path", installed)
        (folder / "script.ps1").write_text(f"#!{installed}/pwsh\nAdd-Type @'\n{HOT}}}\n'@\n[Mine]::Hot()\n")
        (folder / "script.ps1").chmod(0o755)
        program = ["./script.ps1"]
    quiet = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off",
             "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1"}
    before = cpu_of_children()
    result = run(record(HOST, sockets, program=program), cwd=folder, env={**os.environ, **quiet})
    used = cpu_of_children() - before
    assert result.returncode == 0, result.stdout + result.stderr
    samples = read(folder / "jitunwind.pb.gz")
    assert list(by_label(samples, "process_name", "Mine.Hot")) == [process]
    assert len(by_label(samples, "pid")) > 1 and re.search(rf"% +\d+  {process} ", result.stderr)
    assert 0.9 * used < total(samples, "cpu") / 1e9 <= 1.01 * used  # this also counts the command's own time


def test_several_types_and_outputs(tmp_path):
    result = jitunwind("record", "-t", "cpu,wall", "-t", "exception", "--hz", 200, "-o", "run.pb.gz", "-o", "run.html",
                       "-o", "%t.folded", scenarios(), "faults", 500, cwd=tmp_path)
    kinds = ["cpu", "wall", "exception"]
    assert result.returncode == 3 and "jitunwind:" not in result.stderr
    assert set(os.listdir(tmp_path)) == {"run.html", *(f"run-{kind}.pb.gz" for kind in kinds),
                                         *(f"{kind}.folded" for kind in kinds)}
    samples = read(tmp_path / "run-cpu.pb.gz")
    assert total(samples, "cpu") / total(samples, "samples") == pytest.approx(5e6, rel=0.05)
    page = (tmp_path / "run.html").read_text()
    held = re.findall(r'<script id="(\w+)" type="application/json">(.*?)</script>', page, re.S)
    assert [kind for kind, _ in held] == kinds and all(json.loads(text)["samples"] for _, text in held)
    for kind in kinds:
        assert {"pid", "process_name", "thread_id", "thread_name"} <= set(
            next(s for s in read(tmp_path / f"run-{kind}.pb.gz") if "Scenarios!Program.Faults" in s.stack).labels)


def test_no_setting_is_ignored_in_silence(tmp_path):
    result = jitunwind("record", "--hz", 50, scenarios(), "spin", 200, cwd=tmp_path, JITUNWIND_PROFILES="wall",
                       JITUNWIND_HZ=70, JITUNWIND_OUTPUT="other.pb.gz", JITUNWIND_FOLDER="windows")
    assert result.stderr.splitlines()[:2] == [
        "jitunwind: --hz overrides JITUNWIND_HZ", "jitunwind: ignoring JITUNWIND_OUTPUT, JITUNWIND_FOLDER: "
        "this profile goes only to the file that --output names"]
    assert os.listdir(tmp_path) == ["jitunwind.pb.gz"] and total(read(tmp_path / "jitunwind.pb.gz"), "wall") > 0


def spinning(path):
    return count(read_folded(path), lambda stack: SPIN in stack)


@everywhere
def test_sigkill_loses_under_a_second(tmp_path, sockets, arch):
    with started(record(arch, sockets, "-o", "cpu.pb.gz", program=[scenarios(arch), "forever", 2000]), cwd=tmp_path,
                 stderr=subprocess.PIPE) as process:
        pid = int(run(["pgrep", "-P", str(process.pid)]).stdout)
        used = cpu_time(pid)
        os.kill(pid, signal.SIGKILL)
        assert process.wait(TIMEOUT) == -signal.SIGKILL
    samples = read(tmp_path / "cpu.pb.gz")
    assert by_label(samples, "pid", "[unsampled: end]")[str(pid)] < 1 and by_label(samples, "pid", SPIN)[str(pid)] > 0.2
    assert total(samples, "cpu") / 1e9 >= used and os.listdir(tmp_path) == ["cpu.pb.gz"]


def test_a_wrapper_that_is_ended_leaves_its_childs_profile(tmp_path, sockets):
    program = ["sh", "-c", '"$0" forever 300; true', scenarios()]
    with started(record(HOST, sockets, "-o", "cpu.folded", program=program), cwd=tmp_path) as process:
        process.terminate()
        assert process.wait(TIMEOUT) == -signal.SIGTERM
    assert spinning(tmp_path / "cpu.folded") > 5


def test_a_command_that_is_killed_leaves_a_checkpoint(tmp_path, sockets):
    program = [scenarios(), "forever", 2500]
    with started(record(HOST, sockets, "-o", "cpu.html", program=program), cwd=tmp_path) as process:
        os.killpg(process.pid, signal.SIGKILL)
    assert sum(by_label(read(tmp_path / f"cpu-partial-{process.pid}.pb.gz"), "pid", SPIN).values()) > 0.2


def test_a_command_that_is_stopped_holds_nothing_up_and_loses_nothing(tmp_path, sockets):
    with started(record(HOST, sockets, "-t", "cpu,wall", "-o", "%t.pb.gz", program=[scenarios(), "forever", 0]),
                 cwd=tmp_path) as process:
        pid = int(run(["pgrep", "-P", str(process.pid)]).stdout)
        process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        used = cpu_time(pid)
        process.send_signal(signal.SIGCONT)
        process.terminate()
        process.wait(TIMEOUT)
    assert by_label(read(tmp_path / "cpu.pb.gz"), "pid", SPIN)[str(pid)] > 0.8 * used > 0.2


@pytest.mark.parametrize("tracer", [False, True])
def test_the_variables_of_net_11(tmp_path, sockets, tracer):
    """They name a tracer, or an installed agent that would write a file of its own."""
    clsid = "{846F5F1C-F9AE-4B07-969E-05C26BC060D8}" if tracer else "{606450BE-00B2-4AF0-82F2-96F3876D3445}"
    variables = {"DOTNET_ENABLE_PROFILING": "1", "DOTNET_PROFILER": clsid, "DOTNET_PROFILER_PATH": "/missing.so"}
    program = ["sh", "-c", 'echo "<$DOTNET_PROFILER>"; exec "$0" sample 0.3', app("totals", HOST, 11) / "totals"]
    result = run(record(HOST, sockets, "-t", "cpu,lock", "-o", "%t.folded", program=program), cwd=tmp_path,
                 env={**os.environ, **variables})
    assert result.stdout.startswith(f"<{clsid * tracer}>") and result.returncode == 3, result.stderr
    assert "Known.Compute" in (tmp_path / "cpu.folded").read_text()
    assert "Known.Contend" in (tmp_path / "lock.folded").read_text()


def test_the_program_gets_the_settings_for_symbols_and_inlining(tmp_path, sockets):
    def seen(**settings):
        arguments = on(HOST, binary(), "record", "--", "sh", "-c", "echo $JITUNWIND_SYMBOLS $DOTNET_RichDebugInfo",
                       TMPDIR=sockets, JITUNWIND_SYMBOLS="debug", **settings)
        return run(arguments, cwd=tmp_path).stdout.split()

    assert seen() == [str(tmp_path.resolve() / "debug"), "1"]
    assert seen(DOTNET_RichDebugInfo=0)[1] == "0"
