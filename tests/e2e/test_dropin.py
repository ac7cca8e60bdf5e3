"""The drop-in in place of libunwind, under programs that were built against the stock library."""

import re
import struct
from collections import defaultdict

import pytest

import judge
from harness import dropin as comparison
from support import ARCHITECTURES, BUILD, HOST, IS_THOROUGH, ROOT, check, command, exports, only_if_thorough, run

everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)
SAMPLES = 5000
PACKAGED = r"(__libunwind)?_Unwind_|_Read.LEB|_UCD_add_backing_file_|LIBUNWIND_1\."
# These programs of libunwind's suite repeat their walks, and take up to minutes each under emulation.
SLOW_WHEN_EMULATED = {"Gtest-concurrent", "Ltest-concurrent", "test-async-sig", "Lrs-race"}


def upstream(arch):
    return BUILD / f"obj/{arch}-gnu/deps/libunwind-tests"


def dropin(arch):
    return BUILD / f"{arch}-gnu/lib/jitunwind"


@everywhere
def test_it_has_upstreams_libraries_and_symbols(arch):
    libraries = [path for path in upstream(arch).glob("src/.libs/*.so.*") if re.search(r"\.so\.\d+$", path.name)]
    assert len(libraries) == 5
    for stock in libraries:
        ours = exports(dropin(arch) / stock.name)
        assert exports(stock) - ours == set()
        assert {name for name in ours - exports(stock)
                if not re.match("_U_dyn_provider_|" + PACKAGED, name)} == set()
        assert f"soname: [{stock.name}]" in run(["readelf", "-d", dropin(arch) / stock.name]).stdout
    archives = run(["nm", "-j", "--defined-only", "--extern-only", *dropin(arch).glob("*.a")]).stdout
    assert "unw_backtrace2" in archives and "_Unwind_" not in archives


def packaged(arch):
    return BUILD / f"debian-{arch}/usr/lib/{arch}-linux-gnu"


@everywhere
def test_it_has_every_symbol_of_debians_libraries(arch):
    libraries = list(packaged(arch).glob("libunwind*.so.[08]"))
    assert len(libraries) == 4
    for library in libraries:
        assert exports(library) - exports(dropin(arch) / library.name) == set()


@everywhere
def test_a_program_that_was_linked_against_debians_runs_and_libgcc_keeps_its_exceptions(tmp_path, arch):
    check("g++" if arch == HOST else f"{arch}-linux-gnu-g++", "-O1", "-no-pie", "-fno-pie", "-o", tmp_path / "old",
          "-I", BUILD / f"{arch}-gnu/include/jitunwind", ROOT / "tests/programs/packaged.cc",
          *packaged(arch).glob("libunwind*.so.[08]"), "-Wl,--allow-shlib-undefined")
    result = run([ROOT / "tools/run", f"{arch}-gnu", f"LD_LIBRARY_PATH={dropin(arch)}", "LD_BIND_NOW=1",
                  "LD_DEBUG=bindings", f"LD_DEBUG_OUTPUT={tmp_path}/log", tmp_path / "old"])
    assert (result.returncode, result.stdout, result.stderr) == (0, "found the caller\ndestroyed\ncaught\n", "")
    log = next(tmp_path.glob("log.*")).read_text()
    bound = re.findall(r"binding file (\S+) .* to (\S+) .*`_Unwind_RaiseException'", log)
    assert {target.rsplit("/")[-1] for source, target in bound if "libstdc++" in source} == {"libgcc_s.so.1"}


@everywhere
@pytest.mark.parametrize("way", ["throw", "contexts", "visits"])
def test_exceptions_and_parked_fibers(arch, way):
    assert check(ROOT / "tools/run", f"{arch}-gnu", f"LD_LIBRARY_PATH={dropin(arch)}",
                 BUILD / f"{arch}-gnu/bench/dropin/clients", way, "20") == "20\n"


@pytest.mark.parametrize("program, share", [("OpenJDK", 0.95), ("Go", 0.75), ("The same", 0.9), ("`strace", 0.95)])
def test_programs_that_register_nothing_get_complete_stacks(figure, program, share):
    (workload,) = (workload for title, workload in comparison.workloads().items() if title.startswith(program))
    result = comparison.run_once(workload, str(dropin(HOST)))
    figure(f"{result.complete} of {result.stacks}")
    assert result.stacks > 30 and result.complete >= share * result.stacks


@everywhere
def test_upstreams_suite_passes_as_it_does_without_us(figure, arch):
    """The same binaries run against each library. Scripts that inspect a build tree cannot."""
    tests = upstream(arch) / "tests"
    programs = {name: f"./.libs/{name}" for name in (tests / "list").read_text().split()
                if (tests / ".libs" / name).exists()}
    if arch == HOST:  # these single-step, and do not end under emulation with either library
        programs |= {"ptrace-mapper": "./.libs/test-ptrace -c -n -t ./mapper 30",
                     "ptrace-misc": "./.libs/test-ptrace -c -t ./test-ptrace-misc"}
    elif not IS_THOROUGH:
        programs = {name: program for name, program in programs.items() if name not in SLOW_WHEN_EMULATED}
    # Names are read from the library's file, which is slow from the emulator's shared folder.
    script = "".join(f"copy=$(mktemp -d); cp {folder}/*.so.* $copy\n" + "".join(
        f"LD_LIBRARY_PATH=$copy timeout 300 {program} >/dev/null 2>&1; echo {which} {name} $?\n"
        for name, program in programs.items()) + "rm -r $copy\n"
        for which, folder in [("stock", upstream(arch) / "src/.libs"), ("ours", dropin(arch))])
    output = run(["env", "QEMU_CPU=max,pauth-impdef=on", ROOT / "tools/run", f"{arch}-gnu", "--system", "sh", "-c",
                  script], cwd=tests).stdout
    passed = {which: set(re.findall(f"^{which} (.*) 0$", output, re.MULTILINE)) for which in ("stock", "ours")}
    figure(f"of {len(programs)}, stock passes {len(passed['stock'])} and ours {len(passed['ours'])}")
    assert len(passed["stock"]) > 20, output
    assert passed["stock"] - passed["ours"] == set(), output


def read_cpu_profile(path):
    """gperftools's stacks, with their counts."""
    data = path.read_bytes()
    words = struct.unpack(f"{len(data) // 8}Q", data[:len(data) // 8 * 8])
    at = 2 + words[1]
    while words[at]:
        yield words[at], words[at + 2:at + 2 + words[at + 1]]
        at += 2 + words[at + 1]


def share_right(folder, arch, libunwind, samples, hertz=250, adjust=lambda pc: pc):
    """The share of gperftools's samples in the call tree whose whole stack is right.

    At each sample, the probe records which method is running and the true frames below the tree.
    """
    folder.mkdir()
    profiler = BUILD / f"obj/{arch}-gnu/deps/libprofiler.so.0" if arch == "aarch64" else "libprofiler.so.0"
    result = run(command("calltree", arch, 10, [samples, folder / "records"], {
        "JITUNWIND_PROFILES": "none", "LD_PRELOAD": profiler, "TCMALLOC_STACKTRACE_METHOD": "libunwind",
        "LD_LIBRARY_PATH": f"{libunwind}:{BUILD / f'{arch}-gnu/tests'}", "CPUPROFILE": folder / "cpu",
        "CPUPROFILE_FREQUENCY": hertz, "DOTNET_PerfMapEnabled": 3, "DOTNET_PerfMapJitDumpPath": folder}, True))
    assert result.returncode == 0, result.stderr
    perf_map = judge.PerfMap(next(folder.glob("perf-*.map")))
    first, *lines = (folder / "records").read_text().splitlines()
    below = tuple(pc for pc, _ in judge.parse_stack(first[1:]))
    symbols, truths = {}, defaultdict(set)
    for head, walked, _ in (line.split("|") for line in lines):
        symbols.update(judge.parse_stack(walked))
        truths[judge.parse_stack(walked)[0][0]] |= judge.possible(int(head.split()[0]))
    right = known_callers = 0
    for count, pcs in read_cpu_profile(folder / "cpu"):
        pcs = tuple(map(adjust, pcs))
        known_callers += any(pc in symbols for pc in pcs[1:] if pc != pcs[0])
        names = perf_map.names([(pc, symbols.get(pc, "")) for pc in pcs])
        if pcs[-len(below):] == below and names[len(below):len(below) + 1] == [judge.ROOT]:
            right += count * (judge.tree_part(names) in truths[pcs[0]])
    assert len(lines) >= samples
    assert known_callers > 0, "no return address matches the probe's, so no stack could have been judged right"
    return right / len(lines)


@everywhere
def test_gperftools_gets_right_stacks_in_dotnet(tmp_path, figure, arch):
    ours = share_right(tmp_path / "ours", arch, dropin(arch), SAMPLES if IS_THOROUGH or arch == HOST else 1000)
    figure(f"{ours:.2%} right")
    assert 0.999 <= ours <= 1


@everywhere
def test_gperftools_does_not_with_the_stock_library(tmp_path, figure, arch):
    only_if_thorough(arch)
    # A stock walk takes tens of milliseconds under emulation.
    samples, hertz = (1000, 250) if arch == HOST else (200, 5)
    # On ARM64, libunwind 1.8.1 reports return addresses one byte low. That alone must not make a stack wrong.
    stock = share_right(tmp_path / "stock", arch, upstream(arch) / "src/.libs", samples, hertz,
                        lambda pc: pc + (arch == "aarch64" and pc % 4 == 3))
    figure(f"{stock:.2%} right")
    assert stock < 0.95


@pytest.mark.parametrize("setting, value, cause", [
    ("JITUNWIND_JITDUMP", "/bin/sh", "malformed"), ("JITUNWIND_PERF_MAP", "/tmp", "not a regular file"),
    ("JITUNWIND_PERF_MAP", "perf-%d.map", "% that is not"), ("JITUNWIND_JITDUMP", "x" * 5000, "too long")],
    ids=["malformed", "folder", "percent", "long"])
def test_a_bad_setting_gets_one_line(setting, value, cause):
    result = run(["env", f"LD_PRELOAD={dropin(HOST)}/libunwind.so.8", f"{setting}={value}", "sleep", "0.5"])
    (line,) = result.stderr.splitlines()
    assert result.returncode == 0 and line.startswith(f"jitunwind: {setting}: ") and cause in line
