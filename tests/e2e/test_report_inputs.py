"""What `report` reads apart from pprof files: folded stacks, gperftools' profiles and standard input."""

import gzip
import os
import struct
import subprocess

import pytest

from commands import SPIN, binary, everywhere, jitunwind, output
from made_profiles import Sample, methods_by_pprof, methods_in, write_samples
from support import BUILD, HOST, check, command, read_folded, run

FOLDED = "main;Größe::add(int, int);step 2 7\nmain;Größe::add(int, int) 3\nmain 10\nmain 5\n"
STACKS = {("main", "Größe::add(int, int)", "step 2"): 7, ("main", "Größe::add(int, int)"): 3, ("main",): 15}
MAPS = b"00400000-00402000 r-xp 00001000 00:00 1          /missing/my app\n00500000-00501000 rw-p 00000000 00:00 0 \n"
PROGRAM = """#include <time.h>
static volatile long sum;
__attribute__((noinline)) static void hot(void) { for (int i = 0; i < 3000000; i++) sum += i; }
__attribute__((noinline)) static void warm(void) { for (int i = 0; i < 1000000; i++) sum += i; hot(); sum++; }
int main(void) { while (clock() < CLOCKS_PER_SEC / 2) { hot(); warm(); } }
"""


@everywhere
def test_folded_stacks_read_alike_however_they_were_saved(tmp_path, arch):
    for content in [
        FOLDED.encode(), gzip.compress(FOLDED.encode()), FOLDED.replace("\n", "\r\n").encode("utf-8-sig"),
        FOLDED.replace("\n", "\r\n").encode("utf-16"), ("\ufeff" + FOLDED).encode("utf-16-be"),
        FOLDED.replace("\n", "\r").rstrip().encode(), FOLDED.replace(" 10", "\t1e1").replace(" 3", "  3.0").encode(),
        ("\n# samples: 25\n\n" + FOLDED.replace("\n", " \n\n") + "unused 0\n\x1a").encode(),
        b"".join(line.encode("utf-8-sig") for line in FOLDED.splitlines(True)),
    ]:
        (tmp_path / "in.txt").write_bytes(content)
        output("report", tmp_path / "in.txt", "-o", tmp_path / "out.folded", arch=arch)
        assert read_folded(tmp_path / "out.folded") == STACKS, content


def test_a_limit_that_a_folded_file_reports_is_repeated(tmp_path):
    (tmp_path / "a.folded").write_text("main 1\nlimit: 3 samples were too deep 0\n")
    assert output("report", tmp_path / "a.folded").endswith("main\nlimit: 3 samples were too deep\n")


@pytest.mark.parametrize("content, loss", [(b"a 1\nGr\xf6\xdfe 2\n", "line 2 is not UTF-8"),
                                           (b"a;b 0.25\n", "counts have fractions")])
def test_converting_says_what_it_loses(tmp_path, content, loss):
    (tmp_path / "a.folded").write_bytes(content)
    result = jitunwind("report", "a.folded", "-o", "out.pb.gz", cwd=tmp_path)
    assert result.returncode == 0 and f"a.folded: {loss}" in result.stderr


@pytest.mark.parametrize("operands", [[], ["-"]])
def test_standard_input(tmp_path, operands):
    pprof_file = write_samples(tmp_path / "a.pb.gz", [Sample(stack, value) for stack, value in STACKS.items()])
    for content in [FOLDED.encode(), pprof_file.read_bytes()]:
        result = subprocess.run([binary(), "report", *operands], input=content, capture_output=True, check=True)
        assert methods_in(result.stdout.decode())["main"] == (15, 25)


def gperftools(*words, size="Q"):
    return struct.pack(f"<{len(words) + 5}{size}", 0, 3, 0, 10000, 0, *words)


@pytest.mark.parametrize("content, cause", [
    (b"a;b 1\na;c\n", "line 2 does not end in a space and a count"),
    (b"a;b 1\r\na;c 1,234\r\n", "line 2 does not end in a space and a count, as \"main;work 12\" does; write 1,234 as"),
    (b"a;b nan\n", "line 1 does not end"),
    (b"a;b -1\n", "line 1 has a negative count"),
    (b"a;b 1e999\n", "overflow"),
    (b"a;b 1 2\na;c 3 4\n", "each line has two counts"),
    (b"\n# nothing\n", "it has no stacks"),
    (b"a 1\n" * 2000 + bytes(9), "has a zero byte"),
    (gzip.compress(FOLDED.encode())[:-9], "cut short"),
    (gperftools(200, 2, 0x401100), "a gperftools profile that is cut short"),
    (gperftools(200, 2**63, 0x401100, 0, 1, 0), "a gperftools profile that is cut short"),
    (gperftools(2**63, 1, 0x401100, 0, 1, 0), "a damaged gperftools profile"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_file_gets_its_cause(tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    result = jitunwind("report", "bad", "-o", "out.html", cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr and os.listdir(tmp_path) == ["bad"]


@everywhere
@pytest.mark.parametrize("size", "QI")
def test_a_gperftools_profile_whose_program_is_elsewhere(tmp_path, arch, size):
    path = tmp_path / "cpu.prof"
    path.write_bytes(gperftools(200, 3, 0x401100, 0x401100, 0x401201, 50, 1, 0x500010, 0, 1, 0, size=size) + MAPS)
    assert output("report", path, "-n", 1, "-o", tmp_path / "out.folded", arch=arch).startswith("cpu: 2.50 s\n")
    assert read_folded(tmp_path / "out.folded") == {("my app+0x2200", "my app+0x2100"): 200, ("0x500010",): 50}
    (tmp_path / "perf-7.map").write_text("500000 20 Compiled.Method\n")
    text = output("report", path, "--symbols", tmp_path, "-v", "samples", arch=arch)
    assert methods_in(text)["Compiled.Method"] == (50, 50)


def test_a_real_gperftools_profile_reads_as_it_does_in_pprof(tmp_path):
    (tmp_path / "busy.c").write_text(PROGRAM)
    check("gcc", "-O1", "-g", "busy.c", "-o", "busy", cwd=tmp_path)
    check("./busy", cwd=tmp_path, env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "cpu.prof",
                                       "CPUPROFILE_FREQUENCY": "1000"})
    ours = methods_in(output("report", "cpu.prof", "-v", "samples", "-n", 99, cwd=tmp_path))
    theirs = methods_by_pprof("-symbolize=local", "-sample_index=samples", "busy", "cpu.prof", cwd=tmp_path)
    assert [ours[name] for name in ("hot", "warm", "main")] == [theirs[name] for name in ("hot", "warm", "main")]


def test_the_drop_ins_recipe_gives_managed_names(tmp_path):
    result = run(command("scenarios", HOST, 10, ["spin", 500], {
        "JITUNWIND_PROFILES": "none", "LD_PRELOAD": "libprofiler.so.0", "TCMALLOC_STACKTRACE_METHOD": "libunwind",
        "LD_LIBRARY_PATH": f"{BUILD / f'{HOST}-gnu/lib/jitunwind'}:{BUILD / f'{HOST}-gnu/tests'}",
        "CPUPROFILE": tmp_path / "cpu.prof", "DOTNET_PerfMapEnabled": 3, "DOTNET_PerfMapJitDumpPath": tmp_path}))
    assert result.returncode == 3, result.stderr
    output("report", "cpu.prof", "--symbols", ".", "-o", "out.folded", cwd=tmp_path)
    spin = SPIN.replace("Program.", "Program::").replace("!", ".")
    stacks = read_folded(tmp_path / "out.folded")
    assert any(spin in stack[-1] and "coreclr_execute_assembly" in stack for stack in stacks)
