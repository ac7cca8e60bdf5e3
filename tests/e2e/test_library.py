"""The library's C tests on each target, its fuzzers, and what a signal handler can reach."""

import re

import pytest

from support import BUILD, HOST, IS_THOROUGH, NOT_HERE, ROOT, TARGETS, check, exports, run

FUZZERS = sorted(path.stem for path in (ROOT / "fuzz").glob("*.c"))
PAC = "max,pauth-impdef=on"

# POSIX lists the first two lines as async-signal-safe. The rest only compute, index an array or enter the kernel.
# The last line is the stack protector's: a variable, and a function that aborts.
SIGNAL_SAFE = set("""
    memcmp memcpy memmove memset strchr strcmp strcpy strlen strncmp strncpy
    clock_gettime getpid kill nanosleep pthread_self sem_post sigaction
    mmap mprotect munmap sigaltstack __libc_current_sigrtmin
    prctl syscall __errno_location __popcountdi2 pthread_getspecific pthread_setspecific
    __stack_chk_guard __stack_chk_fail
""".split())


@pytest.mark.parametrize("build", [f"{HOST}-gnu-asan", *TARGETS[::2]])
def test_criterion_suites(figure, build):
    result = run([ROOT / "tools/run", build, "--system", BUILD / build / "tests/unit", "--verbose"])
    output = result.stdout + result.stderr
    assert result.returncode == 0, output
    tested, passing = re.search(r"Tested: (\d+) \| Passing: (\d+)", output).groups()
    figure(f"{passing} Criterion tests")
    assert tested == passing != "0"
    assert "Sanitizer" not in output


@pytest.mark.parametrize("target, cpu", [*((target, "neoverse-n1") for target in TARGETS[:2]),
                                         ("aarch64-gnu", PAC), ("aarch64-musl", PAC),
                                         pytest.param("x86_64-gnu", "", marks=NOT_HERE),
                                         pytest.param("x86_64-musl", "", marks=NOT_HERE)])
def test_a_sampled_walk_is_right(monkeypatch, target, cpu):
    monkeypatch.setenv("QEMU_CPU", cpu)
    result = run([ROOT / "tools/run", target, "--every-instruction", BUILD / target / "tests/sampled"])
    assert result.stdout.splitlines() == [f"{thread} thread: 750 right, 0 incomplete, 0 wrong"
                                          for thread in ("first", "second")]


@pytest.mark.parametrize("target", TARGETS)
def test_a_static_stripped_program_in_blocking_calls_callbacks_and_handlers(target):
    lines = run([ROOT / "tools/run", target, BUILD / target / "tests/blocked"]).stdout.splitlines()
    assert [line.split(": ")[1] for line in lines] == ["complete, 0 missing"] * 6, lines


def outside_calls(path):
    relocations = {row[4] for row in map(str.split, run(["readelf", "-rW", path]).stdout.splitlines())
                   if len(row) > 4}
    return set(run(["nm", "-uj", path]).stdout.split()) & relocations


@pytest.mark.parametrize("target", TARGETS)
def test_signal_handlers_reach_only_safe_calls(target):
    reach = BUILD / target / "tests/signal-reach.o"
    assert {"cs_disasm_iter", "cfi_run"} <= set(run(["nm", "-j", "--defined-only", reach]).stdout.split())
    assert outside_calls(reach) - SIGNAL_SAFE == set()
    assert "malloc" in outside_calls(f"{reach}.all")  # so an unsafe call would be seen


@pytest.mark.parametrize("target", TARGETS)
def test_the_library_exports_only_its_own_names(target):
    header = (ROOT / "libjitunwind/include/jitunwind.h").read_text()
    declared = set(re.findall(r"^JITUNWIND_API .*?(jitunwind_\w+)\(", header, re.MULTILINE))
    assert {name for name in exports(BUILD / target / "lib/libjitunwind.so")
            if not name.startswith("JITUNWIND_0.")} == declared


@pytest.mark.parametrize("name", FUZZERS)
def test_fuzzer_finds_nothing(name):
    assert list((BUILD / "fuzz/seeds" / name).iterdir())
    output = check(ROOT / "fuzz/run", 20 if IS_THOROUGH else 2, name)
    assert int(re.search(r"(\d+) edges", output)[1]) > 10
