"""Each limit is counted in the profile when it is reached. test_hosts.py has the one on depth."""

from hosts import NATIVE, agents_lines, counted, hostile, program
from support import count, is_incomplete, pprof


def test_methods(tmp_path):
    status, lines, stacks = hostile(tmp_path, NATIVE, "spin", 0.3, JITUNWIND_MAX_METHODS=1)
    (line,) = agents_lines(lines)
    assert status == 3 and "JITUNWIND_MAX_METHODS" in line
    assert counted(stacks, "methods were not registered") > 3
    assert count(stacks, lambda stack: "coreclr_execute_assembly" in stack) > 100 * count(stacks, is_incomplete)
    hostile(tmp_path, NATIVE, "spin", 0.3, JITUNWIND_MAX_METHODS=1, JITUNWIND_OUTPUT=tmp_path / "%t.pb.gz")
    assert "methods were not registered" in pprof("-comments", "cpu.pb.gz", cwd=tmp_path).stdout


def test_names_and_the_size_of_the_profile(tmp_path):
    status, lines, stacks = hostile(tmp_path, NATIVE, "names", 4, JITUNWIND_MAX_MEGABYTES=1, JITUNWIND_PROFILES="cpu")
    (line,) = agents_lines(lines)
    assert status == 3 and "JITUNWIND_MAX_MEGABYTES" in line
    cut = "dynamicClass." + "é" * 2040 + "..."
    assert {frame for stack in stacks for frame in stack if "é" in frame} - {f"[compiling {cut}]"} == {cut}
    assert counted(stacks, "names were cut short") > 0
    assert counted(stacks, "samples found the profile full") == stacks["[incomplete: profile full]",] > 0


def test_the_queue(tmp_path):
    """The worker is held up for 60,000 periods. Few samples stand for them, so the total is rough."""
    status, lines, stacks = hostile(tmp_path, NATIVE, "spin", 6.5, FAULT_STALL=6, JITUNWIND_PROFILES="cpu",
                                    CORECLR_PROFILER_PATH=program("faulty-agent.so"))
    assert (status, agents_lines(lines)) == (3, [])
    assert counted(stacks, "samples were left for others to stand for") > 30000
    assert count(stacks, lambda stack: "Hostile!Storms.Spin" in stack) > 30000
    assert count(stacks, is_incomplete) < 0.02 * sum(stacks.values())
