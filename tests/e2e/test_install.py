"""An installed copy, as a program outside the checkout sees it."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support import ARCHITECTURES, HOST, ROOT, check


@pytest.fixture(params=ARCHITECTURES)
def installed(request):
    """The architecture, an empty folder, and the prefix."""
    with tempfile.TemporaryDirectory() as folder:
        check("make", "-s", "-C", ROOT, f"TARGET={request.param}-gnu", "install", "PREFIX=/opt/j", f"DESTDIR={folder}")
        yield request.param, Path(folder), Path(folder, "opt/j")


def build_and_run(installed, example, packages, is_static):
    arch, folder, prefix = installed
    search = {**os.environ, "PKG_CONFIG_LIBDIR": f"{prefix}/lib/pkgconfig:{prefix}/lib/jitunwind/pkgconfig"}
    flags = check("pkg-config", "--cflags", "--libs", *["--static"] * is_static, packages, env=search).split()
    assert not any(str(ROOT) in flag for flag in flags)
    shutil.copy(ROOT / "examples" / example, folder)
    check(f"{arch}-linux-gnu-gcc", example, *["-static"] * is_static, *flags, cwd=folder)
    return check(ROOT / "tools/run", f"{arch}-gnu", f"LD_LIBRARY_PATH={prefix}/lib:{prefix}/lib/jitunwind",
                 folder / "a.out")


@pytest.mark.parametrize("is_static", [False, True], ids=["shared", "static"])
def test_the_examples(installed, is_static):
    *frames, end = build_and_run(installed, "jit.c", "jitunwind", is_static).splitlines()
    assert [line.split(" ", 1)[1] for line in frames[:3]] == ["native code", "Tiny.Call", "native code"]
    assert end == "complete"
    for package in ("libunwind", "libunwind-generic"):
        stacks = build_and_run(installed, "profiler.c", package, is_static).splitlines()
        assert len(stacks) == 20
        assert all(re.fullmatch("_start;.*;main;work 1", stack) for stack in stacks[1:]), stacks


def test_the_command_and_its_man_page(installed):
    arch, _, prefix = installed
    assert check(ROOT / "tools/run", f"{arch}-gnu", prefix / "bin/jitunwind", "--version").startswith("jitunwind ")
    assert (prefix / "share/man/man1/jitunwind.1").read_text().startswith(".TH JITUNWIND 1")


@pytest.mark.parametrize("compiler, language, standard", [
    ("gcc", "c", "c99"), ("clang", "c", "c17"), ("g++", "c++", "c++11"), ("clang++", "c++", "c++20")])
def test_the_header_compiles_alone(compiler, language, standard):
    check(compiler, "-x", language, f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror",
          "-fsyntax-only", "-I", ROOT / "libjitunwind/include", "-", input="#include <jitunwind.h>\n")


def test_cxx_links_against_it(tmp_path):
    check("g++", "-x", "c++", "-", "-I", ROOT / "libjitunwind/include", "-L", ROOT / f"build/{HOST}-gnu/lib",
          "-ljitunwind", "-o", tmp_path / "a.out",
          input="#include <jitunwind.h>\nint main() { return !jitunwind_version(); }")
