"""Files, lines, inlined methods and names, on a generated program in which they are known."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass

import pytest

from commands import everywhere, jitunwind, record
from harness.places import app
from profiles import parse, read
from receiver import Receiver
from support import BUILD, HOST, NOT_HERE, ROOT, check, command, only_in_a_thorough_run, pprof
from test_export import wait_until

spec = importlib.util.spec_from_file_location("sites", ROOT / "tests/workloads/lines/sites.py")
sites = sys.modules["sites"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sites)
PROGRAM = sites.generate()
SOURCE = BUILD / "generated/Sites.cs"
versions = pytest.mark.parametrize("version", [6, 8, 9, 10, 11])


@dataclass(frozen=True)
class Frame:
    name: str
    file: str
    line: int
    is_inlined: bool


def stacks_in(path):
    """Samples by stack, each a tuple of frames from the root."""
    profile = parse(path.read_bytes())
    strings = list(profile.string_table)
    functions = {entry.id: (strings[entry.name], strings[entry.filename]) for entry in profile.function}
    locations = {entry.id: [Frame(*functions[line.function_id], line.line, number < len(entry.line))
                            for number, line in enumerate(entry.line, 1)] for entry in profile.location}
    stacks = Counter()
    for sample in profile.sample:
        stacks[tuple(frame for number in sample.location_id for frame in locations[number])[::-1]] += sample.value[0]
    return stacks


def cases_in(stacks):
    """Yields the true frames, the frames that were sampled and their count, for each stack in a case's own code."""
    for stack, count in stacks.items():
        for index, frame in enumerate(stack[:-1]):
            case = re.fullmatch(r"Sites!Cases\.Case(\d+)", frame.name)
            if case and re.match(r"Sites!(Type|Leaf\.Burn)", stack[-1].name):
                yield PROGRAM.cases[int(case[1])], stack[index + 1:], count


def lines_command(folder, arch, version, *arguments, program=None, **settings):
    """With no tiers, precompiled code stays in use."""
    if (arch, version) not in [("aarch64", 10), (HOST, 8)]:
        only_in_a_thorough_run("builds another application")
    settings = {"JITUNWIND_OUTPUT": folder / "cpu.pb.gz", "DOTNET_RichDebugInfo": 1, "DOTNET_TieredCompilation": 0,
                "JITUNWIND_HZ": 1000,
                "DOTNET_EnableWriteXorExecute": int(arch.startswith(HOST)), **settings}
    words = command("lines", arch, version, arguments, settings)
    return [program if program and word == app("lines", arch, version) / "lines" else word for word in words]


def profile_lines(folder, *arguments, **options):
    """Returns the stacks, and the agent's messages."""
    result = subprocess.run(lines_command(folder, *arguments, **options), capture_output=True, text=True, check=True)
    return stacks_in(folder / "cpu.pb.gz"), result.stderr


def is_possible(truth, frames, version):
    """A sample may be on its way to its site, but then too it has the start of the true stack."""
    def has_right_call(frame, true):
        # From .NET 10 on, the runtime does not say where one inlined method calls another, and the IL may not.
        return frame.line == true.line or (frame.line == 0 and frame.is_inlined and version >= 10)

    return ([frame.name for frame in frames] == [frame.name for frame in truth[:len(frames)]]
            and all(map(has_right_call, frames[:-1], truth))
            and (frames[-1].line == 0 or frames[-1].line in PROGRAM.extents[frames[-1].name])
            and all(true.is_inlined for frame, true in zip(frames, truth) if frame.is_inlined))


def judge(stacks, version, has_inlining=True):
    """Checks every sample in the cases. Returns the share that has inlined frames."""
    total, right, inlined, wrong = 0, 0, 0, Counter()
    for truth, frames, count in cases_in(stacks):
        truth = [frame for frame in truth if has_inlining or not frame.is_inlined]
        assert {frame.file for frame in frames} == {str(SOURCE)}
        total += count
        inlined += count * any(frame.is_inlined for frame in frames)
        if not is_possible(truth, frames, version):
            wrong[frames] += count
        elif len(frames) == len(truth) and frames[-1].line == truth[-1].line:
            right += count
    print(f"Of {total} samples, {right} are right, {wrong.total()} are wrong and {inlined} have inlined frames.")
    assert total > 80 and right >= 0.95 * total
    # The JIT itself puts a few instructions that join two branches under the statement before them.
    assert wrong.total() <= 0.01 * total, wrong
    return inlined / total


@everywhere
@versions
def test_lines_and_inlined_frames(tmp_path, arch, version):
    """The first tree is compiled by the JIT, and the second is ReadyToRun code."""
    stacks, _ = profile_lines(tmp_path, arch, version, "own", 30)
    assert (judge(stacks, version, has_inlining=version >= 8) > 0.3) == (version >= 8)


@everywhere
@versions
def test_every_tier_has_lines(tmp_path, arch, version):
    """The plug-in has an embedded PDB. Its loops start in unoptimized code, and move to optimized code."""
    if version == 6:
        pytest.skip("its inlined methods have no frames")
    if (arch, version) != (HOST, 8):
        only_in_a_thorough_run("repeats the native test")
    stacks, _ = profile_lines(tmp_path, arch, version, "embedded", 30, DOTNET_TieredCompilation=1)
    judge(stacks, version)


@pytest.mark.parametrize("arch", ["aarch64-musl", pytest.param("x86_64-musl", marks=NOT_HERE)])
def test_lines_on_musl(tmp_path, arch):
    assert judge(profile_lines(tmp_path, arch, 10, "own", 30)[0], 10) > 0.3


def test_lines_need_no_variable(tmp_path):
    stacks, _ = profile_lines(tmp_path, HOST, 8, "own", 30, DOTNET_RichDebugInfo=None)
    assert judge(stacks, 8, has_inlining=False) == 0


def test_modules_that_unload_meanwhile(tmp_path):
    """Code that is gone before it is named has no line. No frame gets a wrong one, and the process survives."""
    stacks, _ = profile_lines(tmp_path, HOST, 8, "unload", 2, 8)
    lines = [(frame.name, frame.line) for _, frames, _ in cases_in(stacks) for frame in frames]
    assert lines and all(line == 0 or line in PROGRAM.extents[name] for name, line in lines)


def test_pprof_lists_the_source(tmp_path):
    profile_lines(tmp_path, HOST, 8, "own", 20)
    site = next(case[-1] for case in PROGRAM.cases if case[-1].is_inlined and "<" not in case[-1].name)
    listing = pprof("-list", re.escape(site.name), "cpu.pb.gz", cwd=tmp_path).stdout
    assert re.search(rf"^ +[\d.]+m?s +[\d.]+m?s +{site.line}:.* x = ", listing, re.MULTILINE), listing
    top = pprof("-top", "-lines", "-nodefraction=0", "cpu.pb.gz", cwd=tmp_path).stdout
    assert f"{site.name} {SOURCE}:{site.line} (inline)" in top


def test_pprof_finds_native_lines(tmp_path):
    (tmp_path / "spin.c").write_text("""#include <time.h>
        static volatile unsigned long sink;
        int main(void)
        {
            while (clock() < CLOCKS_PER_SEC / 2)
                for (int i = 0; i < 1000000; i++) sink += i;
        }""")
    check("cc", "-O1", "-g", "-Wl,--build-id", "spin.c", "-o", "spin", cwd=tmp_path)
    check(*record(HOST, tmp_path, "-o", "cpu.pb.gz", program=[tmp_path / "spin"]), cwd=tmp_path)
    top = pprof("-top", "-lines", "cpu.pb.gz", cwd=tmp_path).stdout
    assert re.search(r"flat%.*\n.* main \S*spin\.c:6\n", top), top


def copy_of_program(folder):
    """Links every file but the program, which finds the others beside itself, and the PDB, which tests change."""
    def copy(old, new):
        return shutil.copy(old, new) if old.endswith(("lines", ".pdb")) else os.link(old, new)

    shutil.copytree(app("lines", HOST, 8), folder / "app", copy_function=copy)
    return folder / "app/lines"


def with_other_id(pdb, at):
    """The id is a GUID and then a time stamp, at the start of the #Pdb stream."""
    header = pdb.index(b"#Pdb") - 8
    at += int.from_bytes(pdb[header:header + 4], "little")
    return pdb[:at] + bytes([pdb[at] ^ 1]) + pdb[at + 1:]


def sources_in(stacks, prefix):
    return {(frame.file, frame.line) for stack in stacks for frame in stack if frame.name.startswith(prefix)}


@pytest.mark.parametrize("change", [lambda pdb: with_other_id(pdb, 0), lambda pdb: with_other_id(pdb, 19),
                                    lambda pdb: b"", None], ids=["GUID", "time stamp", "empty", "missing"])
def test_a_stale_pdb_is_not_used(tmp_path, change):
    program = copy_of_program(tmp_path)
    pdb = program.with_suffix(".pdb")
    pdb.write_bytes(change(pdb.read_bytes())) if change else pdb.unlink()
    stacks, messages = profile_lines(tmp_path, HOST, 8, "own", 5, program=program, JITUNWIND_LOG="warn")
    assert sources_in(stacks, "Sites!") == {("", 0)}
    assert any(frame.is_inlined for _, frames, _ in cases_in(stacks) for frame in frames)
    assert messages.count(f"{pdb} is not used") == bool(change)


@pytest.mark.parametrize("change", [lambda pdb: with_other_id(pdb, 0), lambda pdb: pdb[:300]], ids=["rebuilt", "cut"])
def test_a_pdb_that_changes_while_it_is_in_use(tmp_path, change):
    program = copy_of_program(tmp_path)
    pdb = program.with_suffix(".pdb")
    words = lines_command(tmp_path, HOST, 8, "pause", 30, program=program, JITUNWIND_OUTPUT=None,
                          JITUNWIND_FOLDER=tmp_path / "periods", JITUNWIND_PERIOD=1)

    def sources_so_far(prefix):
        return {source for path in tmp_path.glob("periods/**/*.pb.gz")
                for source in sources_in(stacks_in(path), prefix)}

    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "paused\n"
        wait_until(lambda: (str(SOURCE), sites.BURN.line) in sources_so_far("Sites!Leaf"))
        pdb.write_bytes(change(pdb.read_bytes()))
        process.communicate("\n")
    assert process.returncode == 0
    assert sources_so_far("Sites!Type") == {("", 0)}


OVERLOADS = {"Parse()", "Parse(int)", "Parse(string, ref Decimal, byte*)", "Parse(Options)", "Parse(Options)#2",
             "Parse(Dictionary<string, Nullable<int>[]>, long[,])",
             "Parse<System!Int32>(ReadOnlySpan<T>, delegate*(T))", "Single"}
FAILURE = "cls:Lines.Failure<System.Collections.Generic.List<System.Int32>[]>"


def overloads_in(samples):
    return {name.removeprefix("Lines!Names.") for sample in samples for name in sample.stack
            if name.startswith(("Lines!Names.Parse", "Lines!Names.Single"))}


def types_in(samples):
    return {sample.stack[-1] for sample in samples if sample.stack[-1].startswith("cls:Lines.Failure")}


@everywhere
@pytest.mark.parametrize("version", [8, 10])
def test_names_in_files_and_on_the_server(tmp_path, arch, version):
    with Receiver() as server:
        check(*lines_command(tmp_path, arch, version, "names", 80, JITUNWIND_PROFILES="cpu,alloc,exception,lock",
                             JITUNWIND_OUTPUT=tmp_path / "out.pb.gz", JITUNWIND_SERVER=server.url),
              env={name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")})
    files = {kind: read(next(tmp_path.glob(f"out*{kind}*"))) for kind in ("alloc", "exception", "lock")}
    assert overloads_in(sample for path in tmp_path.glob("out*") for sample in read(path)) == OVERLOADS
    assert types_in(files["alloc"]) == types_in(files["exception"]) == {FAILURE}
    waits = [sample.stack for sample in files["lock"] if any("<Contend>" in name for name in sample.stack)]
    assert waits and not [stack for stack in waits if any("EventSource" in name for name in stack)]

    assert overloads_in(server.samples("process_cpu")) == {"Parse", "Parse<System!Int32>", "Single"}
    assert types_in(server.samples("memory")) == {
        "cls:Lines.Failure`1[System.Collections.Generic.List`1[System.Int32][]]"}


@pytest.mark.parametrize("value", [None, 0, 1])
def test_doctor_names_the_variable(value):
    result = jitunwind("doctor", "--program", app("lines", HOST, 8) / "lines", DOTNET_RichDebugInfo=value)
    assert re.search("ok .*inlined methods have frames" if value else "note .*DOTNET_RichDebugInfo=1", result.stdout)
