"""Where things are built, and how a target's programs are started."""

from __future__ import annotations

import platform
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
HOST = platform.machine()
ARCHITECTURES = sorted({"aarch64", HOST})
OURS = "jitunwind"
TIMEOUT = 3600


def bench(arch: str) -> Path:
    return BUILD / f"{arch}-gnu/bench"


def unwinders(arch: str, only_ours: bool = False) -> list[str]:
    """Every contestant that has a source file, ours first."""
    names = sorted((path.stem for path in (ROOT / "bench/unwinders").glob("*.c")),
                   key=lambda name: (name != OURS, name))
    return [str(bench(arch) / f"unwinders/{name}.so") for name in names[:1 if only_ours else None]]


def command(arch: str, program: list[str], settings: dict[str, str], mode: str = "") -> list[str]:
    # Stock libunwind's per-thread cache needs the static TLS.
    settings = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=262144", **settings}
    return [str(ROOT / "tools/run"), f"{arch}-gnu", *mode.split(),
            *(f"{name}={value}" for name, value in settings.items()), *program]


def output_of(arguments: list[str]) -> str:
    result = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            timeout=TIMEOUT, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(arguments)} ended with {result.returncode}:\n{result.stdout[-2000:]}")
    return result.stdout
