"""Async callers: a resumed method's callers are the methods that await it."""

import importlib.util
import re

import pytest

from commands import binary, on, started
from harness.places import app
from support import (ARCHITECTURES, HOST, ON_MUSL, ROOT, TIMEOUT, check, command, count, describe,
                     only_in_a_thorough_run, read_folded, run)
from test_command_attach import attach_for_cpu_time

specification = importlib.util.spec_from_file_location("awaits_tree", ROOT / "tests/workloads/awaits/await_tree.py")
tree = importlib.util.module_from_spec(specification)
specification.loader.exec_module(tree)
STATE_MACHINE = r"^Awaits!\w+\.<(\w+)>d__\d+(?:<.*>)?\.MoveNext$"
ROOTS = {"plain": tree.PLAIN.start, "varied": tree.VARIED.start}


def awaits(folder, arch, version, scenario, seconds, real_kernel=False, **settings):
    tool, target, *rest = command("awaits", arch, version, [scenario, seconds], {
        "JITUNWIND_OUTPUT": folder / "%t.folded", **settings})
    result = run([tool, target, *["--system"] * real_kernel, *rest], cwd=folder)
    assert result.returncode == 0 and "jitunwind:" not in result.stdout + result.stderr, result.stdout + result.stderr
    assert int(re.search(r"(\d+) collections", result.stdout)[1]) > 0
    return read_folded(folder / "cpu.folded")


def methods(stack):
    """The program's async methods in a stack, whether they are running or awaiting."""
    return tuple(name for frame in stack for name in re.findall(STATE_MACHINE, frame))


def node_of(stack):
    return next((int(number) for frame in stack for number in re.findall(r"^Awaits!Tree\.Node(\d+)$", frame)), None)


def is_in_managed_code(stack):
    return "!" in stack[-1] and not stack[-1].startswith("[")


def is_whole(stack, root):
    return stack[0] == "[async]" and methods(stack) == tree.path(root, node_of(stack))


def is_wrong(stack, root):
    """A task can start before its caller has begun to await it, so the outer methods may be missing."""
    if "[async]" not in stack:
        return False
    # A method that ends may resume its caller, which is then its physical callee.
    found = methods(stack[:next((i for i, frame in enumerate(stack) if "!ExecutionContext." in frame), None)])
    nodes = [node_of(stack)] if node_of(stack) else tree.NODES
    paths = [tree.path(root, node) for node in nodes]
    paths += [path[:end] for path in paths for end in range(len(path)) if not node_of(stack)]
    return not found or not any(path[-len(found):] == found for path in paths)


def check_tree(stacks, scenario, least, figure):
    root = ROOTS[scenario]

    def is_work(stack):
        return node_of(stack) and is_in_managed_code(stack)

    work = count(stacks, is_work)
    whole = count(stacks, lambda stack: is_work(stack) and is_whole(stack, root))
    managed = count(stacks, is_in_managed_code)
    logical = count(stacks, lambda stack: is_in_managed_code(stack) and stack[0] == "[async]")
    figure(f"{whole} of {work} samples of work are whole; {logical} of {managed} in managed code are logical")
    assert not count(stacks, lambda stack: is_wrong(stack, root)), describe(stacks, lambda stack: is_wrong(stack, root))
    assert work > 200 and whole >= least * work, describe(
        stacks, lambda stack: is_work(stack) and not is_whole(stack, root))


@pytest.mark.parametrize("version", [10, 8, 6, 11])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_tree_has_its_logical_stacks(tmp_path, figure, arch, version):
    if version not in ((8, 10) if arch == HOST else (10,)):
        only_in_a_thorough_run("needs another application")
    check_tree(awaits(tmp_path, arch, version, "plain", 3), "plain", 0.99, figure)


@pytest.mark.parametrize("version", [10, 8, 6, 11])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_other_ways_to_await(tmp_path, figure, arch, version):
    """Pooled boxes, iterators, generic methods, contexts and so on. The first samples of each teach the agent."""
    if (arch, version) != (HOST, 10):
        only_in_a_thorough_run("one runtime is enough")
    check_tree(awaits(tmp_path, arch, version, "varied", 2.5), "varied", 0.8, figure)


@pytest.mark.parametrize("target", ON_MUSL)
def test_on_musl(tmp_path, figure, target):
    only_in_a_thorough_run("needs another application")
    check_tree(awaits(tmp_path, target, 10, "plain", 3), "plain", 0.99, figure)


def test_a_wrong_caller_would_be_seen():
    def stack(*names):
        return ("[async]", *(f"Awaits!Tree.<{name}>d__1.MoveNext" for name in names), "Awaits!Tree.Node2")

    assert is_whole(stack("Main", "Repeat", "M0", "M1"), 0) and not is_wrong(stack("M0", "M1"), 0)
    assert is_wrong(stack("Main", "Repeat", "M1"), 0) and is_wrong(stack("Main", "Repeat", "M0", "M0", "M1"), 0)


def test_it_can_be_turned_off(tmp_path):
    stacks = awaits(tmp_path, HOST, 10, "plain", 0.5, JITUNWIND_ASYNC_CALLERS="false")
    assert count(stacks, node_of) > 0 and not count(stacks, lambda stack: "[async]" in stack)


def test_awaiting_frames_have_the_names_of_running_ones(tmp_path):
    only_in_a_thorough_run("takes two runs")
    names = [{frame for stack in awaits(tmp_path, HOST, 10, "varied", 5, JITUNWIND_ASYNC_CALLERS=is_on)
              for frame in stack if re.search(r"^Awaits!Tree\.<M\d.*\.MoveNext$", frame)}
             for is_on in ("true", "false")]
    assert names[0] == names[1]


def test_a_long_chain_is_cut_and_says_so(tmp_path):
    stacks = awaits(tmp_path, HOST, 10, "deep", 0.5)
    logical = [stack for stack in stacks if "[async]" in stack and stack[-1] == "Awaits!Tree.Spin"]
    assert {stack[:2] for stack in logical} == {("[incomplete: truncated]", "[async]")}
    # Until the agent knows where a frame keeps its box, a stale box's chain can take some of a sample's room.
    assert max(len(methods(stack)) for stack in logical) == 129
    assert sum(stacks[stack] for stack in logical if len(methods(stack)) == 129) > 0.5 * sum(map(stacks.get, logical))


def test_allocations_and_exceptions_have_async_callers(tmp_path):
    awaits(tmp_path, HOST, 10, "throw", 1, JITUNWIND_PROFILES="cpu,alloc,exception", JITUNWIND_ASYNC_EVENTS="true")
    for kind in ("cpu", "alloc", "exception"):
        stacks = read_folded(tmp_path / f"{kind}.folded")
        assert count(stacks, lambda stack: methods(stack)[:3] == ("Main", "Repeat", "Throw")) > 0.5 * count(
            stacks, lambda stack: methods(stack)[-1:] == ("Throw",)), kind


def test_methods_of_assemblies_that_are_unloaded(tmp_path):
    stacks = awaits(tmp_path, HOST, 10, "plugin", 2)
    whole = ("Main", "Repeat", "Plugin", "Deep", "Deep", "Deep")
    found = {methods(stack) for stack in stacks if stack[0] == "[async]" and stack[-1] == "Awaits!Tree.Spin"}
    assert found and all(whole[-len(names):] == names for names in found)


@pytest.mark.parametrize("version", [8, 10])
def test_a_storm_of_unloads_does_no_harm(tmp_path, version):
    """The boxes and their methods are the core library's generics, over types of the assemblies that go."""
    only_in_a_thorough_run("takes half a minute")
    stacks = awaits(tmp_path, HOST, version, "plugins", 30, JITUNWIND_HZ=10000, JITUNWIND_PROFILES="cpu,wall,alloc",
                    JITUNWIND_ASYNC_EVENTS="true")
    assert count(stacks, lambda stack: stack[-1] == "Awaits!Tree.Spin") > 0


@pytest.mark.parametrize("version", [10, 11])
def test_a_librarys_method_is_a_caller_unless_it_is_runtime_async(tmp_path, version):
    if version != 10:
        only_in_a_thorough_run("needs another application")
    stacks = awaits(tmp_path, HOST, version, "library", 1)
    spinning = count(stacks, lambda stack: stack[-1] == "Awaits!Tree.Spin")
    if version == 10:
        right = count(stacks, lambda stack: methods(stack) == ("Main", "Repeat", "ReadAsync") and
                      stack[3].startswith("System.IO!Stream.<<CopyToAsync>"))
    else:
        right = count(stacks, lambda stack: stack[0] == "[runtime async: not followed]")
    assert right > 0.5 * spinning > 0, describe(stacks, bool)


def test_after_an_attach(sockets, tmp_path, figure):
    only_in_a_thorough_run("takes seven seconds")
    program = on(HOST, app("awaits", HOST, 10) / "awaits", "plain", TIMEOUT, TMPDIR=sockets)
    with started(program) as process:
        attach_for_cpu_time(on(HOST, binary(), "attach", process.pid, "--hz", 250, "-o", tmp_path / "cpu.folded",
                               TMPDIR=sockets), process.pid, HOST)
    check_tree(read_folded(tmp_path / "cpu.folded"), "plain", 0.99, figure)


def test_an_attach_can_turn_it_off(sockets, tmp_path):
    only_in_a_thorough_run("takes seven seconds")
    program = on(HOST, app("awaits", HOST, 10) / "awaits", "plain", TIMEOUT, TMPDIR=sockets)
    with started(program) as process:
        attach_for_cpu_time(on(HOST, binary(), "attach", process.pid, "-o", tmp_path / "cpu.folded", TMPDIR=sockets,
                               JITUNWIND_ASYNC_CALLERS="false"), process.pid, HOST)
    stacks = read_folded(tmp_path / "cpu.folded")
    assert count(stacks, node_of) > 0 and not count(stacks, lambda stack: "[async]" in stack)


@pytest.mark.parametrize("option", ["Optimize=false", "PublishReadyToRun=true"])
def test_other_builds(tmp_path, figure, option):
    """A debug build's state machines are classes. A precompiled one has no callback to announce its code."""
    only_in_a_thorough_run("builds another application")
    check(ROOT / "tools/publish", ROOT / "tests/workloads/awaits", tmp_path / "other", HOST, 10, f"-p:{option}")
    check(*command("awaits", HOST, 10, [], {"JITUNWIND_OUTPUT": tmp_path / "cpu.folded"})[:-1],
          tmp_path / "other/awaits", "plain", 3)
    check_tree(read_folded(tmp_path / "cpu.folded"), "plain", 0.97, figure)


def test_on_a_real_arm64_kernel(tmp_path, figure):
    only_in_a_thorough_run("boots a machine")
    check_tree(awaits(tmp_path, "aarch64", 10, "plain", 3, real_kernel=True), "plain", 0.99, figure)


def test_a_blocked_method_has_async_callers(tmp_path):
    awaits(tmp_path, HOST, 10, "sleep", 0, JITUNWIND_PROFILES="cpu,wall", JITUNWIND_WALL_HZ=100)
    stacks = read_folded(tmp_path / "wall.folded")
    assert count(stacks, lambda stack: stack[0] == "[async]" and methods(stack) == ("Main", "Repeat", "Sleep"))
