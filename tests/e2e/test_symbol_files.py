"""Naming a stripped library's functions from its debug file, while recording and afterwards."""

import re
import shutil

import pytest

from commands import everywhere, jitunwind
from harness.places import target, tool
from support import BUILD, HOST, check, command, count, only_in_a_thorough_run, read_folded, run

LAYOUTS = ["libhelper.so.dbg", "libhelper.so.debug", "_.debug/elf-buildid-sym-{id}/_.debug",
           ".build-id/{start}/{rest}.debug", "{id}/debuginfo"]


def split(folder, arch):
    """Makes a stripped copy of the library that a scenario calls, and returns its debug file and build id."""
    library = BUILD / target(arch) / "tests/libhelper.so"
    (folder / "tests").mkdir()
    (folder / "lib").symlink_to(library.parents[1] / "lib")  # for what it links to
    check(tool(arch, "objcopy"), "--only-keep-debug", library, folder / "debug")
    check(tool(arch, "strip"), "-o", folder / "tests/libhelper.so", library)
    return folder / "debug", re.search(r"Build ID: (\w+)", check("readelf", "-n", library))[1]


def place(debug_file, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(debug_file, path)


def record(folder, arch, name, **settings):
    settings = {"JITUNWIND_OUTPUT": folder / name, "LD_LIBRARY_PATH": folder / "tests", **settings}
    result = run(command("scenarios", arch, 10, ["late-deep", 200], settings))
    assert (result.returncode, result.stderr) == (3, "")
    return folder / name


def named(path):
    return count(read_folded(path), lambda stack: "descend" in stack)


@everywhere
@pytest.mark.parametrize("is_beside", [False, True])
def test_the_agent_finds_the_debug_file(tmp_path, arch, is_beside):
    if arch != HOST:
        only_in_a_thorough_run("the search is the same everywhere")
    debug_file, build_id = split(tmp_path, arch)
    name = "tests/libhelper.so.dbg" if is_beside else "symbols/" + LAYOUTS[2].format(id=build_id)
    place(debug_file, tmp_path / name)
    assert named(record(tmp_path, arch, "cpu.folded", JITUNWIND_SYMBOLS=tmp_path / "symbols")) > 20


@everywhere
def test_report_names_frames_afterwards(tmp_path, arch):
    """The host's command reads every architecture's files."""
    debug_file, build_id = split(tmp_path, arch)
    profile = record(tmp_path, arch, "cpu.pb.gz")

    def report(symbols):
        result = jitunwind("report", profile, "-o", symbols / "out.folded", "--symbols", symbols)
        assert result.returncode == 0, result.stderr
        return symbols / "out.folded"

    # Another build's file has the right name, and names nothing.
    other = tmp_path / "other/libhelper.so.dbg"
    other.parent.mkdir()
    other.write_bytes(debug_file.read_bytes().replace(bytes.fromhex(build_id), bytes(len(build_id) // 2)))
    before = read_folded(report(other.parent))
    assert not any("descend" in stack for stack in before)

    # Each frame is named by the start of its function, which the symbol table has too.
    symbols = check("nm", "--defined-only", debug_file)
    names = {f"libhelper.so+{int(start, 16):#x}": name for start, name in re.findall(r"(?m)^(\w+) t (\S+)$", symbols)}
    for number, layout in enumerate(LAYOUTS):
        folder = tmp_path / str(number)
        place(debug_file, folder / layout.format(id=build_id, start=build_id[:2], rest=build_id[2:]))
        assert named(report(folder)) > 20
        after = read_folded(folder / "out.folded")
        assert after == {tuple(names.get(frame, frame) for frame in stack): n for stack, n in before.items()}
