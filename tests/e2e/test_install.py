"""An installed copy, as a program outside the checkout sees it."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support import ARCHITECTURES, HOST, ROOT, check, exports, run


@pytest.fixture(params=ARCHITECTURES, scope="module")
def installed(request):
    """The architecture, a directory to work in, and the prefix."""
    with tempfile.TemporaryDirectory() as folder:
        check("make", "-s", "-C", ROOT, f"TARGET={request.param}-gnu", "BOTH_LIBCS=1", "install", "PREFIX=/opt/j",
              f"DESTDIR={folder}")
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
    assert build_and_run(installed, "coroutine.c", "jitunwind", is_static).split() == [
        "print_stack_and_exit", "Tiny.Jump", "Tiny.Call", "Tiny.Start", "complete"]
    for package in ("libunwind", "libunwind-generic"):
        stacks = build_and_run(installed, "profiler.c", package, is_static).splitlines()
        assert len(stacks) == 20
        assert all(re.fullmatch("_start;.*;main;work 1", stack) for stack in stacks[1:]), stacks


def configure_with_cmake(installed, version, library):
    arch, folder, prefix = installed
    shutil.copy(ROOT / "examples/jit.c", folder)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.13)\nproject(jit C)\nfind_package(jitunwind {version} REQUIRED)\n"
        f"add_executable(jit jit.c)\ntarget_link_libraries(jit {library})\n")
    return run(["cmake", "-S", folder, "-B", folder / "out", f"-DCMAKE_C_COMPILER={arch}-linux-gnu-gcc",
                f"-DCMAKE_PREFIX_PATH={prefix}"])


@pytest.mark.parametrize("library", ["jitunwind::jitunwind", "jitunwind::static"])
def test_the_cmake_package(installed, library):
    arch, folder, _ = installed
    assert "compatible with requested version" in " ".join(configure_with_cmake(installed, 99, library).stderr.split())
    result = configure_with_cmake(installed, 0.4, library)
    assert result.returncode == 0, result.stderr
    check("cmake", "--build", folder / "out")
    assert check(ROOT / "tools/run", f"{arch}-gnu", folder / "out/jit").endswith("\ncomplete\n")
    assert ("[libjitunwind.so.0]" in check("readelf", "-d", folder / "out/jit")) == (library != "jitunwind::static")


def test_each_function_has_a_manual_page_with_its_comment(installed):
    _, _, prefix = installed
    header = (prefix / "include/jitunwind.h").read_text()
    functions = {name for name in exports(prefix / "lib/libjitunwind.so") if name.startswith("jitunwind_")}
    pages = {}
    for path in (prefix / "share/man/man3").iterdir():
        result = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n", path])
        assert (result.returncode, result.stderr) == (0, ""), path
        pages[path.stem] = re.findall(r"\w\w+", result.stdout)
    assert set(pages) == functions | {"jitunwind"} and functions <= set(pages["jitunwind"])
    for name in functions:
        above, arguments = re.match(rf"(.*\n)JITUNWIND_API [^(]*\b{name}(\(.*?\));", header, re.DOTALL).groups()
        comment = above.rsplit("\n/*", 1)[1].split("*/")[0]
        for text in (comment, name + arguments):
            assert " ".join(re.findall(r"\w\w+", text)) in " ".join(pages[name]), name
    assert "max_frames" in pages["jitunwind_walk"] and "max_frames" not in pages["jitunwind_version"]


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
