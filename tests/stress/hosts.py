"""Running the hostile program at the highest rate. ARM64 has a real kernel, SVE and pointer authentication."""

import os
import re

import pytest

from support import BUILD, HOST, TARGETS, command, read_folded, run

# `make test` keeps to this machine's glibc target.
IS_FULL = bool(os.environ.get("STRESS"))
NATIVE = f"{HOST}-gnu"
everywhere = pytest.mark.parametrize("target", TARGETS if IS_FULL else [NATIVE])


def hostile_command(target, arguments, output, name="hostile", **settings):
    # With or without the agent, QEMU runs old code at an address that is rewritten through a second mapping.
    settings = {"JITUNWIND_HZ": 10000, "JITUNWIND_OUTPUT": output,
                "DOTNET_EnableWriteXorExecute": int(target.startswith(HOST)), **settings}
    tool, _, *rest = command(name, target.removesuffix("-gnu"), 10, arguments, settings)
    return ["env", "QEMU_CPU=max,pauth-impdef=on", tool, target, "--system", *rest]


def hostile(folder, target, *arguments, before=(), timeout=600, **settings):
    """The exit status, the lines printed, and the profile if there is one. The folder is in the checkout."""
    output = folder / "cpu.folded"
    output.unlink(missing_ok=True)
    result = run([*before, *hostile_command(target, arguments, output, **settings)], timeout=timeout, cwd=folder)
    return result.returncode, (result.stdout + result.stderr).splitlines(), output.exists() and read_folded(output)


def seconds(target, natively):
    return natively if target.startswith(HOST) else 4 * natively


def agents_lines(lines):
    return [line for line in lines if line.startswith("jitunwind: ")]


def memory(lines):
    """Kilobytes, from the start of a storm to its end."""
    return [int(size) for line in lines for size in re.findall(r"^memory (\d+)", line)]


def program(name):
    return BUILD / NATIVE / "tests" / name
