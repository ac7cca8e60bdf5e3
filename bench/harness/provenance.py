"""Records the commit, the machine and the tools with which a result was measured."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from .places import HOST, ROOT, debian


def first_line(*command: str) -> str:
    try:
        output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return output.partition("\n")[0]


def describe(archs: list[str]) -> dict[str, str]:
    cpu = re.search(r"^(?:model name|CPU part)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    stock = re.search(r"libunwind_([\d.]+\d)", (ROOT / "deps/sources").read_text())
    facts = {"commit": first_line("git", "describe", "--always", "--dirty", "--exclude=*"),
             "CPU": f"{HOST}, {cpu[1] if cpu else 'unknown'}",
             "emulator": "none" if all(arch.startswith(HOST) for arch in archs)
             else first_line("qemu-aarch64", "--version"),
             "stock libunwind": stock[1] if stock else "unknown",
             "libgcc": first_line("gcc", "-dumpfullversion"), "clang": first_line("clang", "-dumpversion")}
    for listing in filter(Path.exists, (debian(arch) / "versions" for arch in archs)):
        versions = dict(re.findall(r"^([^:\t]+)\S*\t(.*)$", listing.read_text(), re.M))
        facts |= {"LLVM libunwind": versions["libunwind-14"], "libdw": versions["libdw1"], "glibc": versions["libc6"]}
    return facts
