"""Knows where the build puts its files, and how to start a target's programs."""

from __future__ import annotations

import os
import platform
import resource
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
HOST = platform.machine()
ARCHITECTURES = sorted({"aarch64", HOST})
OURS = "jitunwind"
ONLY_ON_GLIBC = ("stock_", "libgcc", "libdw", "llvm")
TIMEOUT = 3600


class Refusal(Exception):
    """An error that the user can fix. Only its message is shown."""


class Crash(Refusal):
    """The program was ended by a signal."""


def target(arch: str) -> str:
    """Returns the full name of a target. An architecture alone stands for its glibc target."""
    return arch if "-" in arch else f"{arch}-gnu"


def machine(arch: str) -> str:
    return arch.split("-")[0]


def tool(arch: str, name: str) -> str:
    """Returns the command that runs a compiler or a binutils program for the architecture."""
    return name if machine(arch) == HOST else f"{machine(arch)}-linux-gnu-{name}"


def is_musl(arch: str) -> bool:
    return arch.endswith("-musl")


def bench(arch: str) -> Path:
    return BUILD / target(arch) / "bench"


def app(name: str, arch: str, version: int) -> Path:
    """Returns the directory of a published .NET program. For musl there is only .NET 10."""
    return BUILD / (f"{arch}/apps/{name}" if is_musl(arch) else f"apps/{name}-{arch}-{version}")


def agent_settings(arch: str, libraries: Path) -> dict[str, str]:
    """Returns the environment variables that load the agent, and that let P/Invoke find a directory of libraries."""
    settings = {"CORECLR_ENABLE_PROFILING": "1", "CORECLR_PROFILER": "{606450BE-00B2-4AF0-82F2-96F3876D3445}",
                "CORECLR_PROFILER_PATH": str(BUILD / target(arch) / "lib/libjitunwind-agent.so"),
                "LD_LIBRARY_PATH": str(libraries)}
    stand_in = BUILD / arch / "musl"
    return settings | ({"LD_LIBRARY_PATH": f"{libraries}:{stand_in}", "LD_PRELOAD": str(stand_in / "shim.so")}
                       if is_musl(arch) else {})


def contestants(arch: str) -> list[str]:
    """Returns the name of every contestant that can be built for the target, with jitunwind first."""
    return sorted((path.stem for path in (ROOT / "bench/unwinders").glob("*.c")
                   if not (is_musl(arch) and path.stem.startswith(ONLY_ON_GLIBC))),
                  key=lambda name: (name != OURS, name))


def unwinder(arch: str, contestant: str) -> Path:
    return bench(arch) / f"unwinders/{contestant}.so"


def debian(arch: str) -> Path:
    """Returns the directory in which the packages in bench/corpus/packages are unpacked."""
    return BUILD / f"debian-{machine(arch)}"


def command(arch: str, program: list[str], settings: dict[str, str], mode: str = "") -> list[str]:
    # Stock libunwind's per-thread cache needs the static TLS.
    settings = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=262144", **settings}
    return [str(ROOT / "tools/run"), target(arch), *mode.split(),
            *(f"{name}={value}" for name, value in settings.items()), *program]


def timed(arguments: list[str], settings: dict[str, str], directory: Path | None = None) -> tuple[str, float]:
    """Returns a program's output, and the CPU time of its whole tree in microseconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(arguments, env=os.environ | settings, cwd=directory, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, timeout=TIMEOUT, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode != 0:
        raise (Crash if result.returncode < 0 else Refusal)(
            f"{' '.join(arguments)} ended with {result.returncode}:\n{result.stdout[-2000:]}")
    return result.stdout, (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e6


def output_of(arguments: list[str]) -> str:
    return timed(arguments, {})[0]
