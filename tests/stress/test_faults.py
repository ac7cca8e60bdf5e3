"""What the agent needs goes missing. It says so once, and the application is unaffected."""

import itertools

import pytest

from hosts import IS_FULL, NATIVE, agents_lines, hostile, program
from profiles import read
from receiver import Receiver
from support import count, is_incomplete, run, sampled

FAULTY = {"CORECLR_PROFILER_PATH": program("faulty-agent.so")}
SPIN = ("Hostile!Program.Main", "Hostile!Program.Busy", "Hostile!Program.Repeat(Action)")


def is_spinning(stack):
    return set(SPIN) <= set(stack) and not is_incomplete(stack)


def spin(folder, scenario="spin", **options):
    """The agent's lines and its profile."""
    status, lines, stacks = hostile(folder, NATIVE, scenario, 0.3, **options)
    assert status == 3 and "done" in lines, lines
    assert len(set(agents_lines(lines))) == len(agents_lines(lines)), lines
    return agents_lines(lines), stacks


@pytest.fixture
def server():
    with Receiver() as receiver:
        yield receiver


@pytest.mark.parametrize("lasts", [0, 1], ids=["once", "from then on"])
def test_each_allocation_fails_in_turn(tmp_path, figure, server, lasts):
    """Whatever file is written must be whole, and a missing one must be explained."""
    output = tmp_path / "cpu.pb.gz"
    for number in itertools.count(1, 1 if IS_FULL else 23):
        for path in tmp_path.iterdir():
            path.unlink()
        status, lines, _ = hostile(tmp_path, NATIVE, "dynamic", 0.05, FAULT_ALLOCATION=number, FAULT_LASTS=lasts,
                                   JITUNWIND_OUTPUT=tmp_path / "%t.pb.gz", JITUNWIND_SERVER=server.url, no_proxy="*",
                                   JITUNWIND_LABELS="a=b", **FAULTY)
        said = agents_lines(lines)
        assert status == 3 and "done" in lines and len(set(said)) == len(said), (number, lines)
        assert all(read(path) is not None for path in tmp_path.glob("*.pb.gz")) and (output.exists() or said), number
        assert all(path.name.endswith(".pb.gz") for path in tmp_path.iterdir()) and server.faults == [], number
        if "an allocation failed" not in lines:
            break
    figure(f"{number} paths")
    assert number > 50


def test_a_full_disk_leaves_the_old_profile(tmp_path):
    if run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("needs root, for a mount namespace")
    script = ('mount -t tmpfs -o size=4k full "$0" && cd "$0" && echo old >cpu.folded && "$@"; status=$?; '
              'test "$(ls -A) $(cat cpu.folded)" = "cpu.folded old" && exit $status')
    (line,), _ = spin(tmp_path, before=["unshare", "--mount", "sh", "-c", script, tmp_path], JITUNWIND_PROFILES="cpu")
    assert "No space left on device" in line


def test_a_limit_on_file_size_does_not_kill(tmp_path):
    (line,), stacks = spin(tmp_path, before=["prlimit", "--fsize=100"], DOTNET_EnableWriteXorExecute=0)
    assert "File too large" in line and not stacks


def test_no_free_descriptors(tmp_path):
    lines, stacks = spin(tmp_path, "descriptors")
    assert 0 < len(lines) <= 3 and all("Too many open files" in line for line in lines) and not stacks


def has_no_timers(stacks):
    return not sampled(stacks) and stacks["[unsampled: no timer]",] > 0.7 * sum(stacks.values())


def test_timers_are_refused(tmp_path):
    (line,), stacks = spin(tmp_path, before=["prlimit", "--sigpending=0"])
    assert "limit on pending signals" in line and has_no_timers(stacks)


@pytest.mark.parametrize("call", ["timer_create", "timer_settime"])
def test_seccomp_denies_timers(tmp_path, call):
    (line,), stacks = spin(tmp_path, before=[program("deny"), call])
    assert f"{call}: Operation not permitted" in line and has_no_timers(stacks)


@pytest.mark.parametrize("call", ["process_vm_readv", "get_robust_list", "rt_sigtimedwait", "prctl"])
def test_seccomp_denies_an_optional_call(tmp_path, call):
    lines, stacks = spin(tmp_path, before=[program("deny"), call])
    assert lines == [] and count(stacks, is_spinning) > 100 * count(stacks, is_incomplete)


@pytest.mark.parametrize("shift", [8, -8, 1, 1 << 40])
def test_a_private_layout_that_does_not_match(tmp_path, shift):
    (line,), stacks = spin(tmp_path, FAULT_LAYOUT=shift, **FAULTY)
    assert "cannot read the JIT's unwind data" in line
    assert count(stacks, is_spinning) > 100 * count(stacks, is_incomplete)
