"""The build's options and its hardening, and builds on each release of Debian."""

import json
import os
import re
import shlex
import shutil

import pytest

from long_forms import LONG_FORMS, matches
from support import BUILD, HOST, ROOT, TARGETS, check, only_in_a_thorough_run, run

PAC_AND_BTI = "max,pauth-impdef=on"
OBJECT = f"build/obj/{HOST}-gnu/base/probe.o"


@pytest.fixture
def checkout(tmp_path):
    """A copy of the sources, with nothing built."""
    for name in check("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / f"build/obj/{HOST}-gnu").mkdir(parents=True)
    (tmp_path / f"build/obj/{HOST}-gnu/.packages").touch()  # so that make installs nothing
    return tmp_path


def make(checkout, *arguments):
    """Runs make without the options that the test run itself was given."""
    return run(["make", *arguments], cwd=checkout, env={"PATH": os.environ["PATH"]})


def compile_probe(checkout, *options):
    """Compiles a file that has a warning. It needs none of the dependencies' headers."""
    source = checkout / "base/probe.c"
    if not source.exists():
        source.write_text("int probe(int unused) { return 0; }\n")
    return make(checkout, OBJECT, "AGENT_HEADERS=", *options)


def test_a_step_prints_one_short_line_or_its_command(checkout):
    assert compile_probe(checkout).stdout == f"  CC       {OBJECT}\n"
    assert f"-c -o {OBJECT} base/probe.c" in compile_probe(checkout, "-B", "V=1").stdout
    assert compile_probe(checkout, "-B", "-s").stdout == ""


def test_a_warning_is_an_error_only_on_request_even_if_the_object_exists(checkout):
    lenient, strict = compile_probe(checkout), compile_probe(checkout, "WERROR=1")
    assert lenient.returncode == 0 and "-Wunused-parameter" in lenient.stderr
    assert strict.returncode != 0 and "-Werror=unused-parameter" in strict.stderr

    (checkout / "base/probe.c").write_text("int probe(void) { return 0; }\n")
    assert OBJECT in compile_probe(checkout, "WERROR=1").stdout
    assert " CC " not in compile_probe(checkout, "WERROR=1").stdout + compile_probe(checkout).stdout


@pytest.mark.parametrize("option", ["CC=clang", "CFLAGS=-O1", "CPPFLAGS=-DTEXT='\"a b\"'", "HARDENING="])
def test_other_flags_compile_it_again_once(checkout, option):
    compile_probe(checkout)
    assert [" CC " in compile_probe(checkout, option).stdout for _ in range(2)] == [True, False]


def test_the_users_compiler_and_flags_reach_all_code(checkout):
    # make runs a recipe that calls $(MAKE) even in a dry run. `cd` then fails, which --ignore-errors allows.
    plan = make(checkout, "--dry-run", "--ignore-errors", "CC=cc -DMY_CC", "CFLAGS=-DMY_C", "CPPFLAGS=-DMY_CPP",
                "LDFLAGS=-LMY_LD").stdout.replace("\\\n", "").splitlines()
    compiles = [line for line in plan if " -c -o " in line]
    links = [line for line in plan if " -shared " in line or " -static " in line]
    (configure,) = (line for line in plan if "/configure " in line)
    assert all(any(f"/{part}/" in line for line in compiles) for part in ("libjitunwind", "cli", "capstone", "curl"))
    assert len(links) > 5
    for lines, flags in [([*compiles, configure], ["MY_CC", "MY_C", "MY_CPP"]),
                         ([*links, configure], ["MY_CC", "MY_C", "MY_LD"])]:
        assert [line for line in lines if not all(re.search(rf"{flag}\b", line) for flag in flags)] == []


def test_compile_commands_lists_commands_that_work(checkout):
    compile_probe(checkout, "CPPFLAGS=-DTEXT='\"a b\"'")
    for name in ("other", "removed"):
        shutil.copy(checkout / "base/probe.c", checkout / f"base/{name}.c")
        make(checkout, OBJECT.replace("probe", name), "AGENT_HEADERS=")
    (checkout / "base/removed.c").unlink()
    assert make(checkout, "--assume-old=all", "compile_commands.json").returncode == 0
    other, probe = json.loads((checkout / "compile_commands.json").read_text())
    assert (other["file"], probe["file"]) == ("base/other.c", "base/probe.c")
    assert '-DTEXT="a b"' in shlex.split(probe["command"])
    check(*shlex.split(probe["command"]), cwd=probe["directory"])


def test_a_failed_link_fails_although_its_warnings_are_filtered(checkout):
    (checkout / "probe.mk").write_text("probe: ; $(LINK) -static missing.o $(HIDE_STATIC_WARNINGS)\n")
    result = make(checkout, "-f", "Makefile", "-f", "probe.mk", "probe")
    assert result.returncode != 0 and "missing.o" in result.stderr


@pytest.mark.parametrize("target", TARGETS)
def test_a_library_that_links_ours_keeps_its_branch_protection(tmp_path, target):
    """The link is partial, because Debian 12's own start-up files would remove the marks."""
    arch = target.split("-")[0]
    option, marks = {"aarch64": ("-mbranch-protection=standard", "BTI, PAC"),
                     "x86_64": ("-fcf-protection", "IBT, SHSTK")}[arch]
    check(f"{arch}-linux-gnu-gcc", option, "-r", "-nostdlib", "-fPIC", "-I", BUILD / target / "include",
          ROOT / "examples/jit.c", BUILD / target / "lib/libjitunwind.a", "-o", tmp_path / "linked.o")
    assert " T jitunwind_walk" in check("nm", tmp_path / "linked.o")
    assert marks in check("readelf", "--notes", tmp_path / "linked.o")
    assert "__stack_chk_fail" in check("nm", "--undefined-only", BUILD / target / "lib/libjitunwind.a")


def test_the_library_and_the_agent_link_without_dropping_any_section(tmp_path):
    objects = BUILD / f"obj/{HOST}-gnu"
    for parts in ([objects / "jitunwind.o"], [objects / "agent-without-libelf.o", "-l:libelf.so.1"]):
        check("gcc", "-shared", "-Wl,-z,defs,--no-gc-sections", *parts, "-o", tmp_path / "whole.so")


def test_a_walk_works_where_bti_is_enforced(tmp_path, monkeypatch):
    """Debian 12's start-up files and its static pthread_atfork have no landing pads, so they are left out."""
    built = BUILD / "aarch64-gnu"
    check("aarch64-linux-gnu-gcc", "-shared", "-nostartfiles", "-mbranch-protection=standard",
          "-Wl,--whole-archive", built / "lib/libjitunwind.a", "-Wl,--no-whole-archive", "-o", tmp_path / "marked.so",
          "-x", "c", "-", input="int pthread_atfork(void) { return 0; }")
    assert "BTI" in check("readelf", "--notes", tmp_path / "marked.so")
    check("aarch64-linux-gnu-gcc", "-I", built / "include", ROOT / "examples/jit.c", tmp_path / "marked.so",
          "-o", tmp_path / "jit")
    monkeypatch.setenv("QEMU_CPU", PAC_AND_BTI)
    assert check(ROOT / "tools/run", "aarch64-gnu", tmp_path / "jit").endswith("\ncomplete\n")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("release", ["bookworm", "trixie", "sid"])
def test_it_builds_without_warnings_and_works_on_debian(checkout, release, compiler):
    only_in_a_thorough_run("builds everything again")
    if run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("needs root, for a mount namespace")
    shutil.copytree(BUILD / "downloads", checkout / "build/downloads", ignore=shutil.ignore_patterns("nuget"))
    built = f"build/{HOST}-gnu"

    def inside(*command):
        return check(ROOT / "tools/in-debian", release, checkout, *command, timeout=3600)

    inside("make", "-j2", f"CC={compiler}", "WERROR=1", "all", f"{built}/tests/sampled")
    assert ("clang version" in check("readelf", "-p", ".comment", checkout / built / "lib/libjitunwind.so")) == (
        compiler == "clang")
    assert inside(f"{built}/tests/sampled").count("750 right, 0 incomplete, 0 wrong") == 2
    functions = inside(f"{built}/bin/jitunwind", "explain", "-l", f"{built}/lib/libjitunwind-agent.so")
    assert "DllGetClassObject" in functions


def test_every_long_form_names_a_test():
    listing = check("/usr/bin/python3", "-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider", cwd=ROOT)
    patterns = [pattern for group in LONG_FORMS.values() for pattern in group]
    assert [pattern for pattern in patterns if not any(matches(pattern, test) for test in listing.splitlines())] == []
