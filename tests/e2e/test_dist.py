"""The archives, and builds on other kinds of machine."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support import (ARCHITECTURES, BUILD, HOST, ROOT, TARGETS, agent_exports, check, command, count, exports,
                     only_in_a_thorough_run, read_folded, run)

NOBODY = 65534
everywhere = pytest.mark.parametrize("target", TARGETS)


def archive(target, root=ROOT):
    if not shutil.which("micromamba"):
        pytest.skip("the archives need micromamba")
    (path,) = root.glob(f"build/dist/jitunwind-*-{target}.tar.gz")
    return path


@pytest.fixture
def outside():
    """A folder outside the checkout that anyone can read."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def unpack(target, folder):
    path = archive(target)
    check("sha256sum", "--check", f"{path.name}.sha256", cwd=path.parent)
    check("tar", "--extract", "--strip-components=1", "--file", path, cwd=folder)
    return folder / "lib/libjitunwind-agent.so"


def arch_of(target):
    return target.removesuffix("-gnu")


def profile_as_nobody(target, agent, folder):
    """Every mount is read-only, apart from the output's folder."""
    if run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("needs root, for a mount namespace")
    output = folder / "output"
    output.mkdir()
    os.chown(output, NOBODY, NOBODY)
    lock_down = ('mount --bind "$0" "$0" && findmnt -rno TARGET | grep -vx "$0" | while read -r point; do '
                 'mount -o remount,bind,ro "$point" 2>/dev/null; done; '
                 'for folder in /tmp /var/tmp /dev/shm; do ! test -w $folder || exit 99; done; exec "$@"')
    result = run(["unshare", "--mount", "sh", "-c", lock_down, output, "setpriv", f"--reuid={NOBODY}",
                  f"--regid={NOBODY}", "--clear-groups", *command("scenarios", arch_of(target), 10, ["spin", 1000], {
                      "CORECLR_PROFILER_PATH": agent, "JITUNWIND_OUTPUT": output / "cpu.folded"})], cwd="/")
    assert (result.returncode, result.stderr) == (3, "")
    assert [(path.name, path.stat().st_uid) for path in output.iterdir()] == [("cpu.folded", NOBODY)]
    stacks = read_folded(output / "cpu.folded")
    assert count(stacks, lambda stack: "Scenarios!Program.Spin" in stack and "coreclr_execute_assembly" in stack) > 20


@everywhere
def test_an_archive_profiles_as_nobody(outside, target):
    profile_as_nobody(target, unpack(target, outside), outside)


def test_an_archive_has_the_recipes_and_its_command_carries_the_hook(outside):
    unpack(f"{HOST}-musl", outside)
    check(outside / "bin/jitunwind", "install", outside / "new")
    assert (outside / "new/Jitunwind.dll").read_bytes() == (outside / "lib/jitunwind/Jitunwind.dll").read_bytes()
    assert (outside / "share/doc/jitunwind/deploy/fargate.json").is_file()


@everywhere
def test_the_agent_is_small_and_needs_only_libc(figure, outside, target):
    agent = unpack(target, outside)
    figure(f"{agent.stat().st_size:,} bytes")
    assert agent.stat().st_size < 3_000_000
    assert exports(agent) == agent_exports()
    needed = re.findall(r"Shared library: \[(.*)\]", check("readelf", "-d", agent))
    assert all(re.match(r"(libc|libpthread|libdl|librt)\.so|ld-linux", name) for name in needed), needed
    for library in outside.glob("lib/**/*.so*"):
        assert all(int(minor) <= 28 for minor in re.findall(r"GLIBC_2\.(\d+)", check("readelf", "-V", library)))


def test_the_agent_can_be_linked_again_with_another_libelf(outside):
    unpack(f"{HOST}-gnu", outside)
    relink = outside / "share/doc/jitunwind/relink"
    check("gcc", "-shared", "-Wl,-z,defs,-z,nodelete,--version-script,agent.map", "agent.o", "-l:libelf.so.1",
          "-o", "agent.so", cwd=relink)
    assert exports(relink / "agent.so") == agent_exports()


@everywhere
def test_the_command_carries_the_agents_of_both_archives(outside, target):
    carried = set()
    for libc in ("gnu", "musl"):
        (outside / libc).mkdir()
        carried.add(unpack(f"{target.split('-')[0]}-{libc}", outside / libc).read_bytes())
    tree = outside / target.split("-")[1]
    assert all(agent in (tree / "bin/jitunwind").read_bytes() for agent in carried)
    assert check(ROOT / "tools/run", target, tree / "bin/jitunwind", "--version").startswith("jitunwind ")
    assert (tree / "share/man/man1/jitunwind.1").is_file()


def test_the_command_can_be_linked_again(outside):
    unpack(f"{HOST}-musl", outside)
    relink = outside / "share/doc/jitunwind/relink"
    check("musl-gcc", "-static", "-Wl,--gc-sections", "embedded.S", "command.o",
          *BUILD.glob(f"obj/{HOST}-musl/deps/elfutils/*/*.o"), "-o", "jitunwind", cwd=relink)
    assert "DllGetClassObject" in check(relink / "jitunwind", "explain", "-l", outside / "lib/libjitunwind-agent.so")


@pytest.mark.parametrize("name", ["allocator_and_loader", "registration_storm"])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_it_runs_on_glibc_2_28(arch, name):
    """That has no _dl_find_object, so libraries are found another way."""
    archive(f"{arch}-gnu")
    glibc, built = BUILD / f"glibc-2.28-{arch}/lib64", BUILD / f"{arch}-gnu-portable"
    output = check(ROOT / "tools/run", f"{arch}-gnu", f"LD_PRELOAD={built}/lib/libjitunwind-agent.so",
                   glibc / "ld-2.28.so", "--library-path", glibc, built / "tests/hazards", name)
    samples, incomplete = map(int, re.match(r"(\d+) samples, (\d+) incomplete", output).groups())
    assert incomplete < 0.01 * samples and output.endswith("survived\n")


def test_a_clone_builds_the_same_archive_and_its_agent_works(outside):
    only_in_a_thorough_run("builds everything again")
    target = f"{HOST}-musl"
    if check("git", "status", "--porcelain", cwd=ROOT):
        pytest.skip("the checkout has changes that a clone would not")
    expected = archive(target).read_bytes()
    check("git", "clone", "--quiet", f"file://{ROOT}", outside / "clone")
    shutil.copytree(BUILD / "downloads", outside / "clone/build/downloads")
    check("make", "-s", f"TARGET={target}", "archive", cwd=outside / "clone")
    assert archive(target, outside / "clone").read_bytes() == expected
    profile_as_nobody(target, outside / f"clone/build/{target}/lib/libjitunwind-agent.so", outside)


@everywhere
@pytest.mark.parametrize("wrong", ["libc", "architecture"])
def test_with_the_wrong_build_the_application_runs_on(tmp_path, target, wrong):
    arch, libc = target.split("-")
    other = (f"{arch}-{'musl' if libc == 'gnu' else 'gnu'}" if wrong == "libc"
             else f"{'x86_64' if arch == 'aarch64' else 'aarch64'}-{libc}")
    if not (BUILD / other).exists():
        pytest.skip(f"{other} is not built on this machine")
    settings = {"CORECLR_PROFILER_PATH": BUILD / other / "lib/libjitunwind-agent.so"}
    if libc == "gnu":  # the worst case: the loader can find musl too
        (tmp_path / "libc.so").symlink_to(next(BUILD.glob(f"{arch}-musl/musl/ld-musl-*")))
        settings["LD_LIBRARY_PATH"] = tmp_path
    result = run(command("scenarios", arch_of(target), 10, ["spin", 100], settings), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (3, "done\n"), result.stderr
    assert list(tmp_path.glob("*.gz")) == []


@pytest.mark.parametrize("target", ["aarch64-gnu", "aarch64-musl", "x86_64-musl"])
def test_a_native_build_needs_no_cross_tools_and_no_debian_root(target):
    arch, libc = target.split("-")
    plan = check("make", "--dry-run", "--always-make", f"HOST_ARCH={arch}", f"HOST_LIBC={libc}", "library", "agent",
                 "command", "BOTH_LIBCS=", cwd=ROOT)
    assert re.search(r"^gcc .* -c -o ", plan, re.MULTILINE) and f"build/{target}/lib/libjitunwind-agent.so" in plan
    assert not re.search(r"linux-gnu-|musl-gcc|sysroot|qemu", plan)


@pytest.mark.parametrize("manager", ["apk", "dnf"])
def test_setup_names_the_packages_where_apt_is_absent(tmp_path, manager):
    for tool in ("bash", "uname"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    (tmp_path / manager).symlink_to("/bin/false")
    result = run([ROOT / "tools/setup"], env={"PATH": str(tmp_path)})
    assert result.returncode == 1 and re.search(f"{manager} (add|install) .*protobuf-c-compiler", result.stderr)
    assert ("glibc-static" in result.stderr) == (manager == "dnf")


@pytest.mark.parametrize("purpose, wanted, unwanted", [
    (f"{HOST}-gnu", {"build-essential", "protobuf-c-compiler"}, {"qemu-user", "dotnet-sdk-10.0", "musl-tools"}),
    ("demo", {"protobuf-c-compiler", "dotnet-sdk-10.0"}, {"qemu-system-arm", "musl-tools", "clang"})])
def test_setup_installs_only_what_a_command_needs(tmp_path, purpose, wanted, unwanted):
    """On a machine that has nothing, with stand-ins for apt."""
    for tool in ("bash", "uname", "sort", "env"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    for tool, body in {"apt-get": f'echo "$@" >>{tmp_path}/asked', "apt-cache": "", "id": "echo 0"}.items():
        (tmp_path / tool).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / tool).chmod(0o755)
    assert check(ROOT / "tools/setup", purpose, env={"PATH": str(tmp_path)}).startswith("Installing ")
    asked = set((tmp_path / "asked").read_text().split())
    assert wanted <= asked and not asked & (unwanted | {"chromium", "golang-go", "spin"})
