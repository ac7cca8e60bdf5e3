"""Running the hostile program at the highest rate, with every type of profile on.

ARM64 has a real kernel, SVE and pointer authentication.
"""

import os
import re
import statistics

import pytest

from support import BUILD, HOST, TARGETS, command, read_folded, run

# `make test` keeps to this machine's glibc target.
IS_FULL = bool(os.environ.get("STRESS"))
NATIVE = f"{HOST}-gnu"
everywhere = pytest.mark.parametrize("target", TARGETS if IS_FULL else [NATIVE])


def hostile_command(target, arguments, output, name="hostile", **settings):
    # With or without the agent, QEMU runs old code at an address that is rewritten through a second mapping.
    settings = {"JITUNWIND_HZ": 10000, "JITUNWIND_PROFILES": "all",
                "JITUNWIND_OUTPUT": output.with_name(output.name.replace("cpu", "%t")),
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


def counted(stacks, what):
    """How often a limit was reached, in every type of profile together."""
    return sum(int(number) for stack in stacks for number in re.findall(f"^limit: (\\d+) {what}$", stack[0]))


def memory(lines):
    """Kilobytes, from the start of a storm to its end."""
    return [int(size) for line in lines for size in re.findall(r"^memory (\d+)", line)]


def growth(lines, kilobytes_an_assembly):
    """From the median of a storm's second quarter to that of its last, less what the runtime keeps of assemblies."""
    sizes = [size - kilobytes_an_assembly * count for size, count in zip(memory(lines), assemblies(lines))]
    return statistics.median(sizes[-5:]) - statistics.median(sizes[5:10])


def stays_flat(lines, kilobytes_an_assembly):
    return growth(lines, kilobytes_an_assembly) < 0.05 * statistics.median(memory(lines)[5:10])


def assemblies(lines):
    return [int(count) for line in lines for count in re.findall(r"(\d+) assemblies$", line)]


def runtimes_own_leak(folder):
    """Kilobytes for each collectible assembly that has been unloaded, with no agent. Noise can make it negative."""
    _, lines, _ = hostile(folder, NATIVE, "collectible", 20, CORECLR_ENABLE_PROFILING=0)
    return max(0, memory(lines)[-1] - memory(lines)[5]) / (assemblies(lines)[-1] - assemblies(lines)[5])


def program(name, target=NATIVE):
    return BUILD / target / "tests" / name
