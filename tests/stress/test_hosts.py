"""Hosts that do what has crashed or hung other profilers."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from hosts import (IS_FULL, NATIVE, agents_lines, counted, everywhere, growth, hostile, hostile_command, memory,
                   program, runtimes_own_leak, seconds)
from support import ARCHITECTURES, BUILD, HOST, TIMEOUT, command, count, describe, is_incomplete, read_folded, run

STORMS = ["faults", "collections", "threads", "dynamic", "collectible", "libraries", "children", "recursion",
          "locks", "awaits"]
ENDINGS = ["return", "exit", "native-exit", "unhandled", "fail-fast", "overflow", "segfault", "abort", "stray-signal"]


@everywhere
@pytest.mark.parametrize("storm", STORMS if IS_FULL else ["+".join(STORMS)])
def test_a_storm(tmp_path, figure, target, storm):
    status, lines, stacks = hostile(tmp_path, target, storm, seconds(target, 6 if storm != "faults" else 20))
    assert (status, lines[-1], agents_lines(lines)) == (3, "done", []), lines

    def is_cut(stack):
        return is_incomplete(stack) and stack[0] != "[incomplete: truncated]"

    total = sum(stacks.values())
    figure(f"{lines[-2]}, {count(stacks, is_cut) / total:.2%} incomplete")
    assert count(stacks, is_cut) < 0.02 * total, describe(stacks, is_cut)
    assert count(stacks, lambda stack: stack[0] == "[async]") > 0 or "awaits" not in storm
    deep = count(stacks, lambda stack: stack[0] == "[incomplete: truncated]" and len(stack) <= 1025)
    assert (deep > 0) == ("recursion" in storm) and deep <= counted(stacks, "samples were too deep") <= 2 * deep


@pytest.mark.parametrize("arch", ARCHITECTURES if IS_FULL else [HOST])
def test_a_timer_signal_lands_inside_an_events_walk(tmp_path, arch):
    target = f"{arch}-gnu"
    status, lines, stacks = hostile(tmp_path, target, "collections+faults+locks+locks", seconds(target, 6),
                                    FAULT_INTERRUPT=1, CORECLR_PROFILER_PATH=program("faulty-agent.so", target))
    assert (status, agents_lines(lines)) == (3, []) and lines.count("a walk was sampled") > 100
    for kind, method in [("cpu", "Collections"), ("alloc", "Collections"), ("exception", "Faults"), ("lock", "Locks")]:
        stacks = read_folded(tmp_path / f"{kind}.folded")
        mine = {stack: value for stack, value in stacks.items() if f"Hostile!Storms.{method}" in stack}
        assert mine and all("System.Threading!Thread.StartCallback" in stack for stack in mine), kind


@everywhere
def test_samples_need_no_more_of_the_alternate_stack_than_a_fault_does(tmp_path, figure, target):
    def rooms(enabled):
        status, lines, _ = hostile(tmp_path, target, "room", seconds(target, 1) * enabled,
                                   CORECLR_ENABLE_PROFILING=enabled)
        assert (status, len(lines)) == (3, 5), lines
        return [int(line) for line in lines[:4]]

    without, sampled = rooms(0), rooms(1)
    figure(f"bytes never used: {without} without us, {sampled} with")
    assert min(sampled) > min(without) - 2048 > 0


@everywhere
def test_threads_that_end_leave_no_mappings(tmp_path, target):
    status, (first, second, _), _ = hostile(tmp_path, target, "mappings", 0)
    assert status == 3 and int(second) - int(first) < 50  # 500 threads came and went


@everywhere
def test_two_thousand_threads(tmp_path, target):
    """Emulated, this takes minutes with no agent, most of them in the runtime's spin locks."""
    status, lines, stacks = hostile(tmp_path, target, "crowd", 0, timeout=seconds(target, 600))
    assert (status, lines) == (3, ["done"])
    assert count(stacks, lambda stack: "Hostile!Storms.Spin" in stack) > 0


@everywhere
@pytest.mark.parametrize("ending", ENDINGS)
def test_it_ends_as_it_does_without_us(tmp_path, target, ending):
    def outcome(enabled):
        status, lines, stacks = hostile(tmp_path, target, ending, 0.2, CORECLR_ENABLE_PROFILING=enabled)
        return status, [re.sub(r"\d+", "N", line) for line in lines], bool(stacks)

    *without, _ = outcome(0)
    for _ in range(5 if IS_FULL and target.startswith(HOST) else 1):
        assert outcome(1) == (*without, True)


@everywhere
def test_a_later_owner_of_our_signal_keeps_it_and_sampling_moves(tmp_path, target):
    status, lines, stacks = hostile(tmp_path, target, "takeover", seconds(target, 1.5))
    assert status == 3 and "1 more signals" in lines
    assert agents_lines(lines) == []
    assert count(stacks, lambda stack: "dynamicClass.AfterTakeover" in stack) > 0


@everywhere
def test_an_earlier_owner_of_our_signal_gets_only_its_own(tmp_path, target):
    preloads = [BUILD / target / "tests/libhost.so", *BUILD.glob(f"{target}/musl/shim.so")]
    status, lines, stacks = hostile(tmp_path, target, "owned", 1, HOST_OWNS_SIGNAL=1,
                                    LD_PRELOAD=":".join(map(str, preloads)))
    assert (status, lines) == (3, ["1 signals", "done"])
    assert count(stacks, lambda stack: "Hostile!Storms.Spin" in stack) > 0


def terminated(arguments, is_first_process):
    """The status of a program that gets SIGTERM once it has printed a line."""
    with subprocess.Popen(["unshare", "--pid", "--fork", "--mount-proc"] * is_first_process + arguments,
                          stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
            run(["kill", "-TERM", children.read_text().split()[0] if is_first_process else str(process.pid)])
            return process.wait(TIMEOUT)
        finally:
            process.kill()


@pytest.mark.parametrize("is_first_process", [False, True], ids=["child", "first"])
@pytest.mark.parametrize("name", ["hostile", "web"])
@pytest.mark.parametrize("libc", ["gnu", "musl"])
def test_sigterm(tmp_path, libc, name, is_first_process):
    if is_first_process and run(["unshare", "--pid", "--fork", "--mount-proc", "true"]).returncode != 0:
        pytest.skip("needs root, for a PID namespace")
    statuses = [terminated(command(name, f"{HOST}-{libc}".removesuffix("-gnu"), 10, ["wait", 0.3] * (name != "web"), {
        "CORECLR_ENABLE_PROFILING": enabled, "JITUNWIND_HZ": 10000, "JITUNWIND_PROFILES": "all",
        "JITUNWIND_OUTPUT": tmp_path / "%t.folded"}),
        is_first_process) for enabled in (0, 1)]
    assert statuses[0] == statuses[1]
    assert sum(read_folded(tmp_path / "cpu.folded").values()) > 100


@pytest.mark.skipif(not IS_FULL, reason="`make stress` runs it")
@pytest.mark.parametrize("is_first_process", [False, True], ids=["child", "first"])
@pytest.mark.parametrize("name", ["hostile", "web"])
@pytest.mark.parametrize("target", ["aarch64-gnu", "aarch64-musl"])
def test_sigterm_inside_the_arm64_machine(tmp_path, target, name, is_first_process):
    def status(enabled):
        # The checkout is mounted from outside, and writing there could take most of the two seconds.
        arguments = hostile_command(target, ["wait", 2] * (name != "web"), Path("/tmp/cpu.folded"), name,
                                    CORECLR_ENABLE_PROFILING=enabled, JITUNWIND_PERIOD=1)
        first = "unshare -p -f --mount-proc " * is_first_process
        script = (f'{first}env "$@" >/tmp/ready & until test -s /tmp/ready; do sleep 1; done; '
                  f"kill -{signal.SIGTERM:d} $(pidof {name}); wait $!; "
                  "status=$?; cp /tmp/cpu.folded .; exit $status")
        at = arguments.index("--system") + 1
        return run([*arguments[:at], "sh", "-c", script, "sh", *arguments[at:]], cwd=tmp_path).returncode

    assert status(0) == status(1)
    assert sum(read_folded(tmp_path / "cpu.folded").values()) > 100


@pytest.mark.skipif(not IS_FULL, reason="`make stress` runs it")
def test_memory_stays_flat_under_churn(tmp_path, figure):
    """A busy service might compile a hundred methods a second."""
    duration, leak = 90, runtimes_own_leak(tmp_path)
    status, lines, _ = hostile(tmp_path, NATIVE, "dynamic+dynamic+collectible", duration, JITUNWIND_MAX_MEGABYTES=1,
                               JITUNWIND_PERIOD=1)
    (turns,) = (int(line.split()[0]) for line in lines if re.fullmatch(r"\d+ turns", line))
    figure(f"{turns} turns; kB {memory(lines)}; the runtime keeps {leak:.2f} kB an assembly; "
           f"grew {growth(lines, leak):.0f}")
    assert status == 3 and turns >= 40 * duration  # two in three compile 50 methods
    assert growth(lines, leak) < 2048
