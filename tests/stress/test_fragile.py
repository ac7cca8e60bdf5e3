"""Programs that run well alone, and that the agent must not kill, stall or disturb."""

import gzip
import re
import shutil
import subprocess

import pytest

from hosts import IS_FULL, NATIVE, agents_lines, hostile, hostile_command, seconds
from support import (ARCHITECTURES, BUILD, HOST, TARGETS, command, count, describe, is_incomplete, read_folded, run)

# `make test` has both architectures on glibc, and this machine's on musl.
everywhere = pytest.mark.parametrize("target", TARGETS if IS_FULL else sorted({"aarch64-gnu", NATIVE, f"{HOST}-musl"}))
AT_100_HZ = {"JITUNWIND_HZ": 100, "JITUNWIND_PROFILES": "cpu"}


def survive(folder, target, scenario, duration, **options):
    status, lines, stacks = hostile(folder, target, scenario, duration, **AT_100_HZ | options)
    assert status == 3 and "done" in lines, lines
    return lines, stacks


def holding(frame):
    return lambda stack: frame in stack


def assert_goroutines_are_whole(stacks):
    def is_goroutine(stack):
        return "main.descend" in stack and "main.go_work.func1" in stack

    def is_whole(stack):
        return re.fullmatch(r"runtime\.goexit\S*;(main\.go_work\.func2;)?main\.go_work\.func1(;main\.descend)+"
                            r"(;runtime\.\S+)?", ";".join(stack))

    assert count(stacks, is_goroutine) > 50, describe(stacks, bool)
    assert count(stacks, is_whole) > 0.95 * count(stacks, is_goroutine), describe(stacks, is_goroutine)
    assert count(stacks, is_whole) > 0.85 * count(stacks, holding("main.descend")), describe(stacks, is_incomplete)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_go_library_that_loads_after_the_agent(tmp_path, arch):
    lines, stacks = survive(tmp_path, f"{arch}-gnu", "go", seconds(arch, 2))
    assert agents_lines(lines) == []
    assert_goroutines_are_whole(stacks)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_attaching_to_a_process_with_a_go_library(tmp_path, arch):
    target = f"{arch}-gnu"
    arguments = hostile_command(target, ["go", seconds(arch, 5)], tmp_path / "unused", CORECLR_ENABLE_PROFILING=0)
    script = ('env "$@" >ready & until test -s ready; do sleep 1; done; '
              f"{BUILD / target}/bin/jitunwind attach $! -d {seconds(arch, 2)} -o cpu.folded || kill $!; wait $!")
    at = arguments.index("--system") + 1
    result = run([*arguments[:at], "sh", "-c", script, "sh", *arguments[at:]], cwd=tmp_path)
    assert result.returncode == 3, result.stdout + result.stderr
    assert_goroutines_are_whole(read_folded(tmp_path / "cpu.folded"))


@everywhere
@pytest.mark.parametrize("scenario", ["small-stack", "full-stack"])
def test_a_thread_with_no_room_for_a_signal_is_shown_as_unsampled(tmp_path, target, scenario):
    _, stacks = survive(tmp_path, target, scenario, 2)
    # The thread computes for 200 periods, and an emulator takes a few more to start and end it.
    assert 150 <= stacks[("[unsampled: small stack]",)] <= 220, describe(stacks, bool)


@everywhere
def test_a_thread_that_fills_its_stack_later_is_sampled_on_another(tmp_path, target):
    _, stacks = survive(tmp_path, target, "filling-stack", 1.5)
    assert 280 <= count(stacks, lambda stack: "host_burn" in stack and not is_incomplete(stack)) <= 320, \
        describe(stacks, bool)


@everywhere
def test_a_program_that_resets_its_signals(tmp_path, target):
    lines, stacks = survive(tmp_path, target, "reset", 2)
    assert agents_lines(lines) == [] and stacks[("[unsampled: signal taken]",)] > 0
    assert count(stacks, holding("dynamicClass.AfterReset")) > 0


@everywhere
def test_the_runtime_keeps_room_for_its_own_signals(tmp_path, target):
    arguments = hostile_command(target, ["suspensions", 3], tmp_path / "cpu.folded", **AT_100_HZ)
    at = arguments.index("--system") + 1
    shell = "bash" if target.startswith(HOST) else "sh"
    result = run([*arguments[:at], shell, "-c", 'ulimit -i 30 && exec env "$@"', "sh", *arguments[at:]], timeout=300)
    assert result.returncode == 3 and "limit on pending signals" in result.stdout + result.stderr
    stacks = read_folded(tmp_path / "cpu.folded")
    assert stacks[("[unsampled: no timer]",)] > sum(stacks.values()) / 4, describe(stacks, bool)


@everywhere
def test_a_forked_child_waits_for_none_of_the_agents_locks(tmp_path, target):
    assert "0 hung" in survive(tmp_path, target, "fork", 0)[0]


def assert_no_timer_is_left(lines):
    ((timers, threads),) = re.findall(r"(\d+) timers for (\d+) threads", "\n".join(lines))
    assert 5 <= int(timers) <= int(threads) + 4  # four are for the signals that end a process


def on_gvisor():
    arguments = ["runsc", "--network=none", "--ignore-cgroups", f"--root={BUILD}/runsc", "do", "--force-overlay=false"]
    if not shutil.which("runsc") or run([*arguments, "true"]).returncode != 0:
        pytest.skip("needs gVisor's runsc, and root")
    return arguments


def test_timers_are_freed_on_gvisor(tmp_path):
    lines, stacks = survive(tmp_path, NATIVE, "timers", 2, before=on_gvisor())
    assert_no_timer_is_left(lines)
    assert count(stacks, holding("host_burn")) > 50, describe(stacks, bool)


@everywhere
def test_timers_are_freed(tmp_path, target):
    assert_no_timer_is_left(survive(tmp_path, target, "timers", 1.5)[0])


@pytest.mark.skipif(HOST == "aarch64", reason="the old kernel runs under emulation")
def test_no_call_is_interrupted_on_an_old_arm64_kernel(tmp_path):
    """Before Linux 5.16, ARM64 fires CPU timers from the tick, even inside a system call."""
    lines, stacks = survive(tmp_path, "aarch64-gnu", "interruptions", 5,
                            before=["env", f"QEMU_KERNEL={BUILD}/arm64-old-kernel"])
    assert "0 interruptions" in lines
    assert count(stacks, holding("host_count_interruptions")) > 0 and stacks[("[unsampled: kernel]",)] > 0


@pytest.mark.skipif(HOST == "aarch64", reason="nothing is emulated here")
def test_threads_that_come_and_go_under_user_mode_emulation(tmp_path):
    result = run(command("hostile", "aarch64", 10, ["threads", 60 if IS_FULL else 10], {
        "JITUNWIND_PROFILES": "all", "JITUNWIND_WALL_HZ": 200, "JITUNWIND_OUTPUT": tmp_path / "%t.folded"}))
    assert result.returncode == 3, result.stderr
    wall = read_folded(tmp_path / "wall.folded")
    assert wall[("[incomplete: no registers]",)] > 0 and not any("qemu" in ";".join(stack) for stack in wall)


@everywhere
def test_a_child_has_a_file_of_its_own(tmp_path, target):
    arguments = hostile_command(target, ["parent", seconds(target, 1)], tmp_path / "cpu.folded", **AT_100_HZ)
    at = arguments.index("--system") + 1
    # cat ends when the child has ended too.
    result = run([*arguments[:at], "sh", "-c", 'env "$@" 2>&1 | cat', "sh", *arguments[at:]])
    assert result.stdout.split() == ["done", "done"]
    (childs,) = tmp_path.glob("cpu-*.folded")
    assert "InParent" in (tmp_path / "cpu.folded").read_text() and "InChild" in childs.read_text()


def test_processes_side_by_side_keep_each_others_files(tmp_path):
    """Each is process 1 of its own namespace, as replicas in containers are."""
    namespace = ["unshare", "--pid", "--fork", "--mount-proc"]
    if run([*namespace, "true"]).returncode != 0:
        pytest.skip("needs root, for a PID namespace")
    replicas = [subprocess.Popen([*namespace, *command("hostile", HOST, 10, ["child", 2], {
        "JITUNWIND_OUTPUT": tmp_path / "run-%p.pb.gz", "JITUNWIND_FOLDER": tmp_path / "windows", "JITUNWIND_PERIOD": 1,
        "JITUNWIND_LABELS": f"replica=number_{number}", "DOTNET_EnableDiagnostics_IPC": 0,
        "DOTNET_EnableDiagnostics_Debugger": 0})]) for number in range(3)]
    assert [replica.wait() for replica in replicas] == [3] * 3

    def files_of(number, paths):
        return sum(f"number_{number}".encode() in gzip.decompress(path.read_bytes()) for path in paths)

    for number in range(3):
        assert files_of(number, tmp_path.glob("run-*")) == 1
        assert files_of(number, tmp_path.glob("windows/jitunwind-*Z-1-cpu.pb.gz")) >= 4


def test_a_file_keeps_its_mode_and_outlasts_a_run_with_no_samples(tmp_path):
    output = tmp_path / "lock.folded"
    output.write_text("earlier 1\n")
    output.chmod(0o600)

    def record(kind):
        settings = {"JITUNWIND_OUTPUT": output, "JITUNWIND_PROFILES": kind}
        return run(command("hostile", HOST, 10, ["spin", 0.2], settings))

    assert "there are no samples" in record("exception").stderr and output.read_text() == "earlier 1\n"
    assert record("cpu").stderr == "" and "Spin" in output.read_text()
    assert output.stat().st_mode & 0o777 == 0o600 and list(tmp_path.iterdir()) == [output]
