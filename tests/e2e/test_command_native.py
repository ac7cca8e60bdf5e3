"""`record` and `doctor` on programs that have no CoreCLR."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

import trees
from commands import SPIN, binary, jitunwind, on, record, scenarios, started
from harness.places import app
from profiles import read, total
from support import (BUILD, HOST, IS_THOROUGH, NOT_HERE, TIMEOUT, check, count, cpu_of_children, describe, exports,
                     is_incomplete, read_folded, run)

TREES = BUILD / "generated/trees"
NODE = ["--no-turbo-inlining", TREES / "tree.js"]
ERLANG = ["+S", "1", "+sbwt", "none", "-noshell", "-pa", TREES, "-run", "tree", "main"]
JAVA = ["java", "-XX:-Inline", "-cp", TREES, "Tree"]
NATIVE_AOT = app("trees", HOST, 10) / "trees"


def built(name, target=f"{HOST}-gnu"):
    return BUILD / target / "tests" / name


def emulated_erlang(folder):
    """Its launcher executes the runtime from BINDIR, where a script starts the emulator again."""
    root = BUILD / "arm64-erlang/usr/lib/erlang"
    (programs,) = root.glob("erts-*/bin")
    folder.mkdir()
    (folder / "beam.smp").write_text(f'#!/bin/sh\nexec {shlex.join(on("aarch64", programs / "beam.smp"))} "$@"\n')
    (folder / "beam.smp").chmod(0o755)
    for helper in ("erl_child_setup", "inet_gethost"):
        (folder / helper).symlink_to(next(Path("/usr/lib/erlang").glob(f"erts-*/bin/{helper}")))
    return [f"ROOTDIR={root}", f"BINDIR={folder}", "EMU=beam", "PROGNAME=erl", programs / "erlexec", *ERLANG]


def record_tree(language, target, folder, temporary, options):
    """Returns the command, which lacks only the milliseconds to run for."""
    if target.startswith(HOST):
        program = {"c++": [built("tree", target)], "node": ["node", *NODE], "erlang": ["erl", *ERLANG], "java": JAVA,
                   "nativeaot": [NATIVE_AOT]}[language]
        return record(HOST, temporary, *options, program=program)
    program = (["--every-instruction", built("tree", target)] if language == "c++" else
               [BUILD / "arm64-node/usr/bin/node", *NODE] if language == "node" else emulated_erlang(folder / "bin"))
    return on(target, binary(target), "record", *options, "--", *on(target, *program), TMPDIR=temporary,
              QEMU_ROOT=BUILD / ("arm64-root" if language == "c++" else f"arm64-{language}"))


def nodes(stack):
    return tuple(int(number) for frame in stack for number in re.findall(r"node(\d+)", frame))


def is_right(stack):
    """Nothing but the true callers lies between the driver and the innermost node."""
    places = [place for place, frame in enumerate(stack) if nodes([frame])]
    return (not is_incomplete(stack) and nodes(stack) == trees.chain(nodes(stack)[-1])
            and places[-1] - places[0] == len(places) - 1 and re.search("drive|batch", stack[places[0] - 1]))


@pytest.mark.parametrize("language, target", [
    ("c++", "aarch64-gnu"), ("c++", "aarch64-musl"), ("node", "aarch64-gnu"), ("erlang", "aarch64-gnu"),
    *(pytest.param(language, target, marks=NOT_HERE) for language, target in [
        ("c++", "x86_64-gnu"), ("c++", "x86_64-musl"), ("node", "x86_64-gnu"), ("erlang", "x86_64-gnu"),
        ("java", "x86_64-gnu"), ("nativeaot", "x86_64-gnu")])])
def test_a_call_tree_is_right_and_named(tmp_path, sockets, figure, language, target):
    milliseconds = 1500 if language in ("c++", "nativeaot") else 6000 if IS_THOROUGH else 2000
    command = record_tree(language, target, tmp_path, sockets, ["--hz", 1000])
    result = run([*command, str(milliseconds)], cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert result.returncode == 0 and result.stdout.startswith("done\n"), result.stdout + result.stderr
    assert not re.search("jitunwind:|ld.so|Picked up", result.stdout + result.stderr)
    stacks = Counter()
    for sample in read(tmp_path / "jitunwind.pb.gz"):
        stacks[sample.stack] += sample.values["samples"]
    in_tree = Counter({stack: n for stack, n in stacks.items() if nodes(stack)})
    # A frame with no name might be a node's.
    nameless = count(stacks, lambda stack: not nodes(stack) and re.search(r"\[un\w+ code\]", stack[-1]))
    ((commonest, _),) = in_tree.most_common(1)
    right = count(in_tree, lambda stack: is_right(stack) and stack[0] == commonest[0])
    whole = sum(in_tree.values()) + nameless
    figure(f"{right} of {whole} are right, and {count(in_tree, is_incomplete)} are incomplete")
    assert whole > milliseconds / 10
    assert right >= 0.99 * whole, describe(stacks, lambda stack: not nodes(stack) or not is_right(stack))
    assert (set(os.listdir(tmp_path)) - {"bin"}, os.listdir(sockets)) == ({"jitunwind.pb.gz"}, [])


def seconds_in(samples, function):
    return total([sample for sample in samples if function in sample.stack], "cpu") / 1e9


# Each of the functions uses 0.3 s of CPU time.
SCENARIOS = {
    "executes": ["spin_before", "spin_after"],
    "forks": ["spin_before", "spin_after"],
    "spawns": ["spin_before", "spin_after", "spin_in_malloc"],
    "crashes": ["spin_before"],
    "closes_descriptors": ["spin_before", "spin_after"],
    "unshares": ["spin_before"],
    "changes_user": ["spin_before", "spin_after"],
    "filters_calls": [],
    "leaves_a_thread": ["spin_before"],
    "looks_at_signals": ["spin_before"],
    "resets_signals": ["spin_after"],
    "blocks_signals": ["spin_after"],
    "has_short_threads": ["short_thread"],
    "counts_threads": [],
    "allocates": [],  # the agent starts only when a tick finds it outside the C library
    "has_rust_names": ["demo::older", "demo::newer"],
}


@pytest.mark.parametrize("libc", ["gnu", "musl"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_program_does_as_it_would_alone(tmp_path, sockets, scenario, libc):
    sockets.chmod(0o755)
    program = [str(built("recorded", f"{HOST}-{libc}")), scenario]
    alone = run(program, stdin=subprocess.DEVNULL, env={"SPIN": "1"})
    before = cpu_of_children()
    result = run(record(HOST, sockets, "--hz", 250, program=program), cwd=tmp_path, stdin=subprocess.DEVNULL)
    used = cpu_of_children() - before
    assert (result.stdout, result.returncode) == (alone.stdout, alone.returncode), result.stderr
    samples = read(tmp_path / "jitunwind.pb.gz")
    for function in SCENARIOS[scenario]:
        assert 0.03 < seconds_in(samples, function) < 0.55, result.stderr
    assert seconds_in(samples, "greet_and_run") < 0.05  # the library's function under each thread leaves no frame
    assert total(samples, "cpu") / 1e9 < used + 0.2  # an exec or a pause makes no time count twice
    assert os.listdir(sockets) == []


@pytest.mark.skipif(HOST == "aarch64", reason="the test above runs on ARM64 here")
@pytest.mark.parametrize("libc", ["gnu", "musl"])
def test_a_program_does_as_it_would_alone_on_an_arm64_kernel(tmp_path, libc):
    target = f"aarch64-{libc}"
    script = "".join(f'SPIN=1 "$0" {name} >{name}.alone; echo $? >>{name}.alone; '
                     f'"$1" record --hz 250 -o {name}.pb.gz "$0" {name} >{name}.out; echo $? >>{name}.out; '
                     for name in SCENARIOS)
    check(*on(target, "--system", "SPIN=1000", "sh", "-c", script, built("recorded", target), binary(target)),
          cwd=tmp_path)
    for name, functions in SCENARIOS.items():
        assert (tmp_path / f"{name}.out").read_text() == (tmp_path / f"{name}.alone").read_text()
        assert all(seconds_in(read(tmp_path / f"{name}.pb.gz"), function) > 0 for function in functions), name


@pytest.mark.parametrize("built_with", ["gnu", "musl"])
def test_the_preloaded_library_needs_only_what_both_c_libraries_have(built_with):
    listing = check("nm", "-D", BUILD / f"obj/{HOST}-{built_with}/preload.so")
    needed = set(re.findall(r" U (\S+)", listing))
    glibc = exports(f"/lib/{HOST}-linux-gnu/libc.so.6") | {"__stack_chk_guard"}  # that one is the loader's
    assert "dlopen" in needed and needed <= glibc & exports(f"/lib/{HOST}-linux-musl/libc.so")


def test_wall_time_and_a_type_that_needs_coreclr(tmp_path):
    result = jitunwind("record", "-t", "wall,alloc", "-o", "%t.folded", built("recorded"), "sleeps", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (7, "nanosleep: ok\n")
    assert "jitunwind: the alloc profile is empty: it needs CoreCLR" in result.stderr
    stacks = read_folded(tmp_path / "wall.folded")
    assert count(stacks, lambda stack: "sleeps" in stack) > sum(stacks.values()) / 2


def test_a_short_program_keeps_its_status_and_the_users_preload(tmp_path):
    script = 'grep -c libz.so /proc/self/maps >/dev/null && echo "${LD_PRELOAD%%:*}"'
    result = jitunwind("record", "sh", "-c", script, cwd=tmp_path, LD_PRELOAD="libz.so.1")
    assert (result.returncode, result.stdout) == (0, "libz.so.1\n")
    assert total(read(tmp_path / "jitunwind.pb.gz"), "cpu") > 0


def test_a_program_with_address_sanitizer(tmp_path):
    check("g++", "-O1", "-fsanitize=address", "-o", tmp_path / "tree", TREES / "tree.cc")
    result = jitunwind("record", "-o", "cpu.folded", "./tree", 500, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    assert count(read_folded(tmp_path / "cpu.folded"), nodes) > 3


def test_a_tree_of_every_kind_of_process(tmp_path, sockets):
    """A single-file program and an apphost get CoreCLR's session, which alone names managed methods."""
    thirty_two_bits = "/lib32/libc.so.6 >/dev/null" if HOST == "x86_64" else "true"
    script = (f"{built('tree')} 300; {built('recorded', f'{HOST}-musl')} after; {binary()} --version; "
              f"{thirty_two_bits} || exit 1; {scenarios()} spin 300; {app('bundled', HOST, 10)}/bundled 300; exit 5")
    result = run(record(HOST, sockets, program=["sh", "-c", script]), cwd=tmp_path)
    assert result.returncode == 5 and not re.search("jitunwind:|ld.so", result.stderr), result.stderr
    samples = read(tmp_path / "jitunwind.pb.gz")
    assert all(seconds_in(samples, function) > 0 for function in ("tree::node1", "spin_after", SPIN))
    assert any("!" in frame for sample in samples if sample.labels.get("process_name") == "bundled"
               for frame in sample.stack)


def test_a_host_that_loads_coreclr_late_gets_both_sessions(tmp_path, sockets):
    script = f"""if 1:
        import ctypes, time
        while time.process_time() < 0.5: pass
        folder = b"{scenarios().parent}"
        words = (ctypes.c_char_p * 3)(folder + b"/scenarios", b"spin", b"500")
        host = ctypes.CDLL(folder + b"/libhostfxr.so")
        host.hostfxr_main_startupinfo(3, words, folder + b"/scenarios", folder, folder + b"/scenarios.dll")"""
    before = cpu_of_children()
    result = run(record(HOST, sockets, program=["/usr/bin/python3", "-c", script]), cwd=tmp_path)
    used = cpu_of_children() - before
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    samples = read(tmp_path / "jitunwind.pb.gz")
    assert seconds_in(samples, SPIN) > 0 and total(samples, "cpu") / 1e9 < used + 0.2
    assert any("PyEval_EvalCode" in sample.stack and "ffi_call" not in sample.stack for sample in samples)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_child_that_outlives_the_command_hears_nothing_from_the_loader(tmp_path, sockets):
    os.mkfifo(tmp_path / "go")
    script = "(read line <go; /bin/true; node -p process.pid >pid; mv pid done) >/dev/null 2>errors &"
    assert run(record(HOST, sockets, program=["sh", "-c", script]), cwd=tmp_path).returncode == 0
    (tmp_path / "go").write_text("\n")
    wait_until(lambda: (tmp_path / "done").exists() and not os.listdir(sockets))
    assert (tmp_path / "errors").read_text() == ""
    assert not Path(f"/tmp/perf-{int((tmp_path / 'done').read_text())}.map").exists()


WAITERS = {
    "node": ["node", "-e", "console.log(`ready\\n${process.pid}`); setInterval(() => {}, 1000)"],
    "erlang": ["erl", "-noshell", "-eval", 'io:format("ready~n~s~n", [os:getpid()])'],
    "java": ["sh", "-c", 'echo ready; echo $$; exec "$@"', "sh", *JAVA, 1000000],
}


@pytest.mark.parametrize("runtime", WAITERS)
def test_a_runtime_that_is_killed_leaves_no_file(tmp_path, sockets, runtime):
    with started(record(HOST, sockets, program=WAITERS[runtime]), cwd=tmp_path) as process:
        pid = int(process.stdout.readline())
        wait_until(Path(f"/tmp/perf-{pid}.map").exists)
        os.kill(pid, signal.SIGKILL)
        assert process.wait(TIMEOUT) == -signal.SIGKILL
    wait_until(lambda: not os.listdir(sockets))
    assert not any(Path("/tmp", name).exists() for name in (f"perf-{pid}.map", f"jit-{pid}.dump", f".java_pid{pid}"))
    assert os.listdir(tmp_path) == ["jitunwind.pb.gz"]


@pytest.mark.parametrize("program, variable, value", [
    (["node", "--perf-basic-prof", "-p", "process.pid + ' ' + process.env.NODE_OPTIONS + ' ' + process.title"],
     "NODE_OPTIONS", "--title=mine"),
    (["erl", "-noshell", "+JPperf", "map", "-eval",
      '{ok, [[M]]} = init:get_argument(title), io:format("~s ~s ~s~n", [os:getpid(), os:getenv("ERL_FLAGS"), M]), '
      'halt().'], "ERL_FLAGS", "-title mine"),
], ids=["node", "erlang"])
def test_the_users_options_and_files_are_kept(tmp_path, program, variable, value):
    result = jitunwind("record", *program, cwd=tmp_path, **{variable: value})
    pid, rest = result.stdout.split(" ", 1)
    assert Path(shutil.move(f"/tmp/perf-{pid}.map", tmp_path)).stat().st_size > 0
    assert rest == f"{value} mine\n"


def test_a_jitdump_is_followed_wherever_it_is(tmp_path):
    """Under another name, Node.js stands for a runtime that the table does not have."""
    shutil.copy(shutil.which("node"), tmp_path / "other")
    jitunwind("record", "-o", "cpu.folded", "./other", "--perf-prof", *NODE, 700, cwd=tmp_path)
    (tmp_path / "other").unlink()
    assert count(read_folded(tmp_path / "cpu.folded"), nodes) > 3 and list(tmp_path.glob("jit-*.dump"))


def test_java_is_named(tmp_path):
    jitunwind("record", "-o", "cpu.folded", *JAVA, 800, cwd=tmp_path)
    assert count(read_folded(tmp_path / "cpu.folded"), lambda stack: nodes(stack) and is_right(stack)) > 0


def test_the_builtins_that_v8_maps_a_second_time_are_named(tmp_path):
    """Baseline code calls those copies for most of its work."""
    jitunwind("record", "-o", "cpu.folded", "--hz", 250, "node", "--no-opt", *NODE, 600, cwd=tmp_path)
    stacks = read_folded(tmp_path / "cpu.folded")
    named = count(stacks, lambda stack: nodes(stack) and stack[-1].startswith("Builtin:"))
    assert named > 3 * count(stacks, lambda stack: stack[-1] == "[unknown code]")


def setuid_copy(folder):
    if os.geteuid() != 0 or os.statvfs(folder).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a file system that honours setuid")
    copy = Path(shutil.copy("/bin/echo", folder))
    os.chown(copy, 65534, -1)
    copy.chmod(0o4755)
    return copy


@pytest.mark.parametrize("make, cause", [(lambda _: binary(), "is statically linked"), (setuid_copy, "is setuid")],
                         ids=["static", "setuid"])
def test_what_cannot_work_is_said_before_the_program_runs(tmp_path, make, cause):
    program = make(tmp_path)
    result = subprocess.run([binary(), "record", program, "--version"], cwd=tmp_path, text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    first, second, *_, last = result.stdout.splitlines()
    assert cause in first and second == check(program, "--version").splitlines()[0]
    assert result.returncode == 1 and "no profile was written" in last
    diagnosis = jitunwind("doctor", "--program", program)
    assert diagnosis.returncode == 1 and f"PROBLEM  it {cause}" in diagnosis.stdout


@pytest.mark.parametrize("program, words", [(NATIVE_AOT, "is a NativeAOT program"), (built("tree"), "is not a .NET")],
                         ids=["nativeaot", "c++"])
def test_doctor_knows_that_only_record_can_profile_it(program, words):
    result = jitunwind("doctor", "--program", program)
    assert result.returncode == 0 and re.search(f"note +it {words}.*only jitunwind record", result.stdout)
    result = jitunwind("doctor", "--program", program, CORECLR_ENABLE_PROFILING=1)
    assert result.returncode == 1 and re.search(f"PROBLEM +it {words}.*load no agent", result.stdout)
    with subprocess.Popen([program, "1000000"], env={"CORECLR_ENABLE_PROFILING": "1"}) as process:
        result = jitunwind("doctor", process.pid)
        process.kill()
    assert result.returncode == 1 and re.search(f"PROBLEM +it {words}.*nothing can attach", result.stdout)
