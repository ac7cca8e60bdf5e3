"""Defines the workloads that we did not write: Debian's programs and libraries, Go's standard library, and musl."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from . import elf
from .launch import JIT, NATIVE, STRIPPED, Launch, Workload, from_main
from .places import ROOT, bench, debian, is_musl, machine, output_of

STEPS = 100000
TEXT = str(ROOT / "LICENSE")
LOADERS = {"aarch64": "ld-linux-aarch64.so.1", "x86_64": "ld-linux-x86-64.so.2"}

# Each entry is a command, from Debian or from bench/corpus, and the library that it opens with dlopen, if any.
PROGRAMS = {
    "lua": (["lua5.4", "-e", "print(('a b'):gsub('%a', string.upper), pcall(error))"], ""),
    "mawk": (["mawk", '{ for (i = 1; i <= NF; i++) n[tolower($i)] += /[aeiou]+s/ } END { printf "%g", n["the"] }',
              TEXT], ""),
    "sqlite": (["sqlite3", ":memory:", "select upper(a), count(*) from (select 'x' a union select 2) group by 1"], ""),
    "jq": (["jq", "-n", "[range(9)] | map(. * 2) | add"], ""),
    "ripgrep": (["rg", "-j1", r"\bsoft\w+", TEXT], ""),  # Rust
    "ninja": (["ninja", "-f", str(ROOT / "bench/corpus/build.ninja"), "-t", "commands"], ""),  # C++
    "grep": (["grep", "-ciE", "(per|sub)[a-z]+ ", TEXT], ""),
    "xz": (["xz", "-0c", TEXT], ""),
    "zstd": (["zstd", "-q9c", "--single-thread", "--no-asyncio", TEXT], ""),
    "openssl": (["libraries", "openssl"], "libcrypto.so.3"),  # much of these two is assembly
    "gmp": (["libraries", "gmp"], "libgmp.so.10"),
    "pcre2": (["libraries", "pcre2"], "libpcre2-8.so.0"),  # its JIT's code is not registered
    "glibc": (["c_library"], ""),
}


def find(arch: str, name: str) -> Path:
    triplet = f"{machine(arch)}-linux-gnu"
    folders = [bench(arch) / "corpus", *(debian(arch) / one for one in ("usr/bin", "bin", f"usr/lib/{triplet}",
                                                                        f"lib/{triplet}"))]
    return next(folder / name for folder in folders if (folder / name).exists())


def gather(arch: str, folder: Path, program: Path, libraries: list[str], strips_cfi: bool) -> Path:
    """Copies a program with Debian's loader and every library that it needs, and returns the copy."""
    wanted = [LOADERS[machine(arch)], *libraries, *elf.needed(program)]
    for name in wanted:
        if not (folder / name).exists():
            elf.copy(find(arch, name), folder / name, strips_cfi)
            wanted += elf.needed(folder / name)
    copy = folder / "program"
    elf.copy(program, copy, strips_cfi)
    output_of(["patchelf", "--set-interpreter", str(folder / wanted[0]), str(copy)])
    return copy.rename(folder / program.name)


def launch(command: list[str], opened: str, strips_cfi: bool, arch: str, folder: Path) -> Launch:
    program = gather(arch, folder, find(arch, command[0]), [opened] if opened else [], strips_cfi)
    return from_main(arch, [str(program), *command[1:]], LD_LIBRARY_PATH=str(folder), LC_ALL="C")


def launch_go(arch: str, folder: Path) -> Launch:
    go = launch(["libraries", "go"], "libgo.so", False, arch, folder)
    go.settings |= {"BENCH_ON_TRAP": "1", "GODEBUG": "asyncpreemptoff=1"}
    return go


def launch_musl(arch: str, _: Path) -> Launch:
    return from_main(arch, [str(bench(arch) / "corpus/c_library")])


def workloads(arch: str) -> list[Workload]:
    drivers = tuple(str((bench(arch) / f"corpus/{name}").relative_to(ROOT)) for name in ("c_library", "libraries"))
    if is_musl(arch):
        return [Workload("musl", "corpus", STRIPPED, launch_musl, 3 * STEPS, drivers[:1])]
    goals = (*drivers, str(debian(arch) / ".ready"))
    go = str((bench(arch) / "corpus/libgo.so").relative_to(ROOT))
    return [*(Workload(name + "-stripped" * strips, "corpus", JIT if name == "pcre2" and not strips else suite,
                       partial(launch, command, opened, strips), STEPS, goals)
              for name, (command, opened) in PROGRAMS.items() for strips, suite in ((False, NATIVE), (True, STRIPPED))),
            Workload("go", "corpus", STRIPPED, launch_go, STEPS, (*goals, go))]  # Go writes no .eh_frame
