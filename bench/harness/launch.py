"""The types that describe a workload and how to start it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from .places import bench

# The results are totalled separately for each of these kinds of code.
NATIVE, STRIPPED, JIT, PROGRAM = "native code with CFI", "native code with no CFI", "JIT code", "the program"


@dataclass
class Launch:
    program: list[str]
    settings: dict[str, str] = field(default_factory=dict)
    cpu: str = "max,pauth-impdef=on"  # QEMU's CPU model; this one has pointer authentication, BTI and SVE


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    suite: str
    launch: Callable[[str, Path], Launch]  # takes the target, and a new directory for the workload's files
    steps: int  # the default limit, for each scenario
    goals: tuple[str, ...] = ()  # the make targets that build it


def from_main(arch: str, program: list[str], **settings: str) -> Launch:
    return Launch(program, {"LD_PRELOAD": str(bench(arch) / "libpreload.so"), **settings})
