"""Running the workloads under the agent, and reading what it writes."""

import os
import platform
import re
import resource
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness.places import agent_settings, app, target

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
HOST = platform.machine()
NOT_HERE = pytest.mark.skipif(HOST != "x86_64", reason="x86-64 is not emulated on other machines")
ARCHITECTURES = ["aarch64", pytest.param("x86_64", marks=NOT_HERE)]
TARGETS = ["aarch64-gnu", "aarch64-musl",
           pytest.param("x86_64-gnu", marks=NOT_HERE), pytest.param("x86_64-musl", marks=NOT_HERE)]
ON_MUSL = TARGETS[1::2]
TIMEOUT = 900
IS_THOROUGH = bool(os.environ.get("THOROUGH"))  # `make test-all` sets it


def only_in_a_thorough_run(reason):
    if not IS_THOROUGH:
        pytest.skip(f"{reason}; `make test-all` runs it")


def only_if_thorough(arch, version=None):
    """Leaves a run under emulation to `make test-all`, unless the caller says that it is on .NET 10."""
    if not arch.startswith(HOST) and version != 10:
        only_in_a_thorough_run("takes minutes under emulation")


def command(name, arch, version, arguments, settings, every_instruction=False):
    environment = {**agent_settings(arch, BUILD / target(arch) / "tests"), "JITUNWIND_HZ": 250, **settings}
    return [
        ROOT / "tools/run", target(arch), *(["--every-instruction"] if every_instruction else []),
        *(f"{name}={value}" for name, value in environment.items() if value is not None),
        app(name, arch, version) / name, *map(str, arguments),
    ]


def run(arguments, timeout=TIMEOUT, **options):
    return subprocess.run(arguments, capture_output=True, text=True, timeout=timeout, **options)


def check(*arguments, **options):
    result = run(list(map(str, arguments)), **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cpu_of_children():
    """The seconds that this process's children have used, once they have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_time(pid):
    return time.clock_gettime(~pid << 3 | 2)


def exports(library):
    symbols = run(["nm", "-D", "--defined-only", "-j", library], check=True).stdout.split()
    return {symbol.split("@")[0] for symbol in symbols}


def agent_exports():
    """The entries of the runtime, the preloaded library, our managed library and Pyroscope's package."""
    ours = re.findall(r'"(jitunwind_agent_\w+)"', (ROOT / "agent/managed/Native.cs").read_text())
    theirs = re.findall(r"static extern \w+ (\w+)\(", (ROOT / "tests/workloads/package/Imports.cs").read_text())
    return {"DllGetClassObject", "jitunwind_agent_run", *ours, *theirs}


def read_folded(path):
    """Samples by stack, each a tuple of names from the root."""
    stacks = Counter()
    for line in Path(path).read_text().splitlines():
        frames, count = line.rsplit(" ", 1)
        assert tuple(frames.split(";")) not in stacks
        stacks[tuple(frames.split(";"))] = int(count)
    return stacks


def count(stacks, condition):
    return sum(samples for stack, samples in stacks.items() if condition(stack))


def describe(stacks, condition):
    """The commonest stacks that meet a condition, for a failure's message."""
    chosen = Counter({stack: n for stack, n in stacks.items() if condition(stack)})
    return "\n".join(f"{n} {';'.join(stack)}" for stack, n in chosen.most_common(12))


def is_incomplete(stack):
    return stack[0].startswith("[incomplete: ")


def sampled(stacks):
    """Without the time that has no stack."""
    return Counter({stack: n for stack, n in stacks.items() if not stack[0].startswith("[unsampled: ")})


def entries(stacks):
    """The two root frames that a process's stacks can have: the program's entry point, and that of its threads.

    The agent's claim that a stack is complete is not trusted. The roots are recognised by the frames that they call.
    """
    program = {stack[0] for stack in stacks if "__libc_start_main" in stack[:2] or "hostfxr_main_startupinfo" in stack}
    program = {name for name in program if not name.startswith("[incomplete")}
    threads = Counter(stack[0] for stack in stacks if stack[0] not in program
                      and (stack[0].startswith(("libc.so.6+", "ld-musl-")) or "clone" in stack[0]
                           or stack[0] == "thread_start"))
    assert len(program) <= 1
    return program | {name for name, _ in threads.most_common(1)}


def pprof(*arguments, cwd):
    result = run(["go", "tool", "pprof", *arguments], cwd=cwd,
                 env={**os.environ, "PPROF_BINARY_PATH": str(cwd), "GOTOOLCHAIN": "local",
                      "GOCACHE": str(BUILD / "go-cache")})
    assert result.returncode == 0, result.stderr
    return result
