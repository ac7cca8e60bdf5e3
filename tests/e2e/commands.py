"""Running the command, and what it is pointed at. Every socket and process is one that a test made."""

import contextlib
import gzip
import os
import subprocess

import pytest

from harness.places import agent_settings, app, target
from harness.synthetic import message, varint
from support import ARCHITECTURES, BUILD, HOST, ROOT, run

everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)
CLSID = "{606450BE-00B2-4AF0-82F2-96F3876D3445}"
SPIN = "Scenarios!Program.Spin"


def binary(arch=HOST):
    return BUILD / target(arch) / "bin/jitunwind"


def agent(arch=HOST):
    return BUILD / target(arch) / "lib/libjitunwind-agent.so"


def on(arch, *words, **settings):
    return [str(ROOT / "tools/run"), target(arch), *(f"{name}={value}" for name, value in settings.items()
                                                     if value is not None), *map(str, words)]


def jitunwind(*arguments, arch=HOST, before=(), cwd=None, **settings):
    return run([*map(str, before), *on(arch, binary(arch), *arguments, **settings)], stdin=subprocess.DEVNULL, cwd=cwd,
               errors="replace")


def output(*arguments, **options):
    result = jitunwind(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def record(arch, folder, *options, program):
    """An emulated program cannot start another by itself, so there it goes through a script."""
    if arch.startswith(HOST):
        return on(arch, binary(arch), "record", *options, "--", *program, TMPDIR=folder)
    return on(arch, binary(arch), "record", *options, "--", *on(arch, *program), TMPDIR=folder)


def scenarios(arch=HOST, version=10):
    return app("scenarios", arch.removesuffix("-gnu"), version) / "scenarios"


def loader_settings(arch):
    """What a workload needs to start, without the agent."""
    return {name: value for name, value in agent_settings(arch, BUILD / target(arch) / "tests").items()
            if name.startswith("LD_")}


@contextlib.contextmanager
def started(arguments, **options):
    """A scenario that has said that it is ready. Its whole process group ends with the block."""
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True,
                          start_new_session=True, **options) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


def service(folder, arch=HOST, version=10, before=(), **settings):
    settings = {"TMPDIR": folder, **loader_settings(arch), **settings}
    return started(["nice", *map(str, before), *on(arch, scenarios(arch, version), "forever", 0, **settings)],
                   cwd=folder)


def in_namespaces(*kinds):
    words = ["unshare", *kinds, "--fork", "--kill-child"]
    if run([*words, "true"]).returncode != 0:
        pytest.skip("needs root, for namespaces")
    return words


def write_pprof(path, stacks, types=(("cpu", "nanoseconds"),), extra=()):
    """Stacks are tuples of names from the root, with a value for each type. A name in lower case is native."""
    names = {name: None for stack in stacks for name in stack}
    ids = {name: 7 * number + 3 for number, name in enumerate(names)}
    packed = {name: varint(number) for name, number in ids.items()}
    strings = {text: number for number, text in enumerate(
        dict.fromkeys(["", "/lib/libnative.so", *(word for kind in types for word in kind), *names]))}
    content = message(
        *((1, message((1, strings[name]), (2, strings[unit]))) for name, unit in types),
        *((2, message((1, b"".join(packed[name] for name in reversed(stack))), *((2, value) for value in values)))
          for stack, values in stacks.items()),
        (3, message((1, 9), (5, 1))),
        *((4, message((1, ids[name]), (2, 9 * name.islower()), (4, message((1, ids[name]))))) for name in names),
        *((5, message((1, ids[name]), (2, strings[name]))) for name in names),
        *((6, text.encode(errors="surrogateescape")) for text in strings), *extra)
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path
