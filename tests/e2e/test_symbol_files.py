"""Naming a stripped library's functions from its debug file, while recording and afterwards."""

import re
import shutil

import pytest

from commands import everywhere, jitunwind
from harness.places import tool
from support import HOST, check, command, count, only_in_a_thorough_run, read_folded, run

LAYOUTS = ["libhelper.so.dbg", "libhelper.so.debug", "_.debug/elf-buildid-sym-{id}/_.debug",
           ".build-id/{start}/{rest}.debug", "{id}/debuginfo"]
# It stands in for the library that a scenario calls, and spins in a function that is not exported.
SOURCE = """
#include <time.h>
__attribute__((noinline)) static void hidden(int milliseconds)
{
    struct timespec used = {0};
    while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}
void helper_spin_on_native_thread(int milliseconds) { hidden(milliseconds); }
"""


def split(folder, arch):
    """Builds a stripped library, and returns its debug file and build id.

    As in the runtime's libraries, its addresses differ from its offsets in the file.
    """
    library = folder / "tests/libhelper.so"
    library.parent.mkdir()
    check(tool(arch, "gcc"), "-O1", "-fPIC", "-shared", "-Wl,--build-id,-Ttext-segment=0x30000", "-o", library,
          "-x", "c", "-", input=SOURCE)
    check(tool(arch, "objcopy"), "--only-keep-debug", library, folder / "debug")
    check(tool(arch, "strip"), library)
    return folder / "debug", re.search(r"Build ID: (\w+)", check("readelf", "-n", library))[1]


def place(debug_file, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(debug_file, path)


def record(folder, arch, name, **settings):
    settings = {"JITUNWIND_OUTPUT": folder / name, "LD_LIBRARY_PATH": folder / "tests", **settings}
    result = run(command("scenarios", arch, 10, ["threads", 300], settings))
    assert (result.returncode, result.stderr) == (3, "")
    return folder / name


def named(path):
    return count(read_folded(path), lambda stack: "hidden" in stack)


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
    assert not any("hidden" in stack for stack in before)

    # Each frame is named by the start of its function, which the symbol table has too.
    symbols = check("nm", "--defined-only", debug_file)
    names = {f"libhelper.so+{int(start, 16):#x}": name for start, name in re.findall(r"(?m)^(\w+) t (\S+)$", symbols)}
    for number, layout in enumerate(LAYOUTS):
        folder = tmp_path / str(number)
        place(debug_file, folder / layout.format(id=build_id, start=build_id[:2], rest=build_id[2:]))
        assert named(report(folder)) > 20
        after = read_folded(folder / "out.folded")
        assert after == {tuple(names.get(frame, frame) for frame in stack): n for stack, n in before.items()}


# `hidden` lies between two functions that have unwind data, and has none itself. The library prints how much of the
# process's files became resident while it ran.
DESCRIBED = '__asm__(".text; .balign 16; .cfi_startproc; .skip %d; .cfi_endproc");\n'
WITH_A_GAP = DESCRIBED % (48 << 20) + SOURCE.replace("void helper_", DESCRIBED % 16 + "static void ") + r"""
#include <stdio.h>
static long resident_kilobytes(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    long found = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        sscanf(line, "RssFile: %ld", &found);
    fclose(status);
    return found;
}
void helper_spin_on_native_thread(int milliseconds)
{
    long before = resident_kilobytes();
    spin_on_native_thread(3 * milliseconds);
    printf("grew by %ld kB\n", resident_kilobytes() - before);
}
"""


@everywhere
def test_a_short_gap_in_a_large_library_is_named_without_reading_it_all(tmp_path, arch):
    if arch != HOST:
        only_in_a_thorough_run("the search is the same everywhere")
    library = tmp_path / "libhelper.so"
    check(tool(arch, "gcc"), "-O1", "-fPIC", "-shared", "-fno-toplevel-reorder", "-fno-asynchronous-unwind-tables",
          "-fno-unwind-tables", "-o", library, "-x", "c", "-", input=WITH_A_GAP)
    start = int(re.search(r"(\w+) t hidden", check("nm", library))[1], 16)
    check(tool(arch, "strip"), library)
    (tmp_path / "tests").mkdir()
    library.rename(tmp_path / "tests/libhelper.so")
    result = run(command("scenarios", arch, 10, ["threads", 300], {
        "JITUNWIND_OUTPUT": tmp_path / "cpu.folded", "LD_LIBRARY_PATH": tmp_path / "tests"}))
    assert int(re.search(r"grew by (-?\d+) kB", result.stdout)[1]) < 24_000
    assert count(read_folded(tmp_path / "cpu.folded"), lambda stack: stack[-1] == f"libhelper.so+{start:#x}") > 20
