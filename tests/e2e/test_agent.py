"""The agent as its users meet it: names, files, settings, exits and its effect on the application."""

import os
import re
import signal
import subprocess

import pytest

from support import (ARCHITECTURES, BUILD, HOST, TIMEOUT, command, count, cpu_of_children, describe, entries,
                     is_incomplete, only_if_thorough, pprof, read_folded, run)

VERSIONS = [8, 10]
SPIN = "Scenarios!Program.Spin"
WITH_NO_CORE = ["prlimit", "--core=0"]
everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)
each_version = pytest.mark.parametrize("version", VERSIONS)


def scenario(tmp_path, arguments, arch=HOST, version=10, status=3, **settings):
    settings = {"JITUNWIND_OUTPUT": tmp_path / "cpu.folded", **settings}
    result = run(command("scenarios", arch, version, arguments, settings), cwd=tmp_path)
    assert result.returncode == status, result.stderr
    return result


def profile(tmp_path, arguments, arch=HOST, version=10, **settings):
    result = scenario(tmp_path, arguments, arch, version, **settings)
    assert result.stderr == ""
    return read_folded(tmp_path / "cpu.folded"), result.stdout


def has(stacks, *frames):
    """Whether some stack holds these frames, each calling the next."""
    return any(stack[i:i + len(frames)] == frames for stack in stacks for i in range(len(stack)))


@everywhere
@each_version
def test_names(tmp_path, arch, version):
    stacks, _ = profile(tmp_path, ["names", 400], arch, version)
    assert has(stacks, "Scenarios!Program.Main", "Scenarios!Program.Names",
               "Scenarios!Program.Outer.Inner<System.Int32>"
               ".Größe<System.Collections.Generic!KeyValuePair<System.Int64, System.Byte>>", SPIN)
    assert has(stacks, "dynamicClass.odd_ name_here", SPIN)
    assert has(stacks, "Scenarios!Program.Names", "System.Collections.Generic!List<System.Int32>.Sort(Comparison<T>)")
    frames = {frame for stack in stacks for frame in stack}
    assert {"coreclr_execute_assembly", "__libc_start_main"} <= frames
    assert any(re.fullmatch(r"libcoreclr\.so\+0x[0-9a-f]+", frame) for frame in frames)
    assert not frames & {"take_sample", "event_delivered", "module_loaded", "jitunwind_register"}


@everywhere
@each_version
def test_unloaded_code_keeps_its_name_and_is_forgotten(tmp_path, arch, version):
    only_if_thorough(arch, version)
    # QEMU goes on running the old code at an address that is rewritten through a second mapping.
    stacks, output = profile(tmp_path, ["churn", 200], arch, version, DOTNET_TieredCompilation=0,
                             DOTNET_EnableWriteXorExecute=int(arch == HOST))
    pairs = {(caller, callee) for stack in stacks for caller, callee in zip(stack, stack[1:])
             if re.search(r"\.(Even|Odd)\d+$", callee)}
    assert sum(callee.startswith("dynamicClass.") for _, callee in pairs) > 50
    assert sum(callee.startswith("Plugins!Plugin.") for _, callee in pairs) > 50
    for caller, callee in pairs:
        assert caller == "Scenarios!Program.Call" + re.search(r"(Even|Odd)", callee)[1]
    assert count(stacks, lambda stack: "[unloaded code]" in stack) == 0
    assert int(re.search(r"grew by (-?\d+)", output)[1]) < 40  # 380 were compiled meanwhile


@everywhere
@each_version
def test_stacks_cross_hardware_exceptions(tmp_path, figure, arch, version):
    stacks, _ = profile(tmp_path, ["faults", 4000], arch, version)
    faults = "Scenarios!Program.Faults"
    above = count(stacks, lambda stack: has([stack[:-1]], faults, "Scenarios!Program.Dereference"))
    # .NET 8 throws in C++ too, and a walk stops while libgcc overwrites the stack.
    resuming = count(stacks, lambda stack: is_incomplete(stack) and stack[1].startswith("_Unwind_"))
    incomplete = count(stacks, is_incomplete) - resuming
    assert resuming <= 0.02 * sum(stacks.values())
    figure(f"{above} samples above the fault, {incomplete} incomplete")
    assert above > 100
    assert incomplete <= 0.01 * above, describe(stacks, is_incomplete)


@everywhere
@each_version
def test_other_profilers_walk_through_its_methods(tmp_path, arch, version):
    result = scenario(tmp_path, ["walk"], arch, version, JITUNWIND_PROFILES="none")
    walks = {name: frames for name, *frames in (line.split("|") for line in result.stdout.splitlines()[:4])}
    assert list(walks) == ["jitunwind_backtrace", "unw_backtrace", "unw_backtrace2", "unw_step"]
    assert all(frames == walks["jitunwind_backtrace"] for frames in walks.values())
    names = [frame.split(" ", 1)[1] for frame in walks["unw_step"] if "Scenarios!" in frame]
    assert names[-2:] == ["Scenarios!Program.Outer.Inner<System.Int32>.Walk", "Scenarios!Program.Main"]
    assert len(walks["unw_step"]) > 10
    assert (result.stderr, os.listdir(tmp_path)) == ("", [])


@everywhere
@each_version
def test_pprof_opens_it_and_the_total_is_the_processes(tmp_path, figure, arch, version):
    only_if_thorough(arch, version)
    before = cpu_of_children()
    scenario(tmp_path, ["threads", 5000], arch, version,
             JITUNWIND_OUTPUT=tmp_path / "cpu.pb.gz", JITUNWIND_HZ=None)
    used = cpu_of_children() - before

    top = pprof("-top", "-cum", "-unit=ms", "-nodefraction=0", "-symbolize=none", "cpu.pb.gz", cwd=tmp_path)
    total = float(re.search(r"Total samples = ([\d.]+)ms", top.stdout)[1]) / 1000
    figure(f"profile {total:.2f} s, process {used:.2f} s")
    assert total == pytest.approx(used, rel=0.03)
    cumulative = {row[5]: float(row[3].rstrip("ms")) / 1000
                  for row in map(str.split, top.stdout.splitlines()) if len(row) == 6 and row[1][-1] == "%"}
    assert cumulative["native_spinner"] == pytest.approx(5, rel=0.05)
    assert cumulative[SPIN] > 1
    assert cumulative.get("Scenarios!Program.Sleeper", 0) < 0.1

    raw = pprof("-raw", "cpu.pb.gz", cwd=tmp_path)
    assert raw.stderr == ""
    assert "samples/count cpu/nanoseconds" in raw.stdout and "Period: 10101010" in raw.stdout
    library = BUILD / f"apps/scenarios-{arch}-{version}/libcoreclr.so"
    build_id = re.search(r"Build ID: (\w+)", run(["readelf", "-n", library]).stdout)[1]
    assert f"{library} {build_id} [FN]" in raw.stdout
    assert re.search(r"Mappings\n1: \S+ \S+/scenarios ", raw.stdout)


def test_a_native_threads_time_counts_from_its_start(tmp_path):
    scenario(tmp_path, ["late", 1500], HOST, 10, JITUNWIND_OUTPUT=tmp_path / "cpu.folded")
    stacks = read_folded(tmp_path / "cpu.folded")
    assert count(stacks, lambda stack: "native_spinner" in stack) == pytest.approx(3 * 1.5 * 250, rel=0.03)


def test_the_depth_limit_counts_a_native_threads_time_from_its_start(tmp_path):
    scenario(tmp_path, ["late-deep", 1000], HOST, 10, JITUNWIND_OUTPUT=tmp_path / "cpu.folded")
    stacks = read_folded(tmp_path / "cpu.folded")
    deep = count(stacks, lambda stack: stack[0] == "[incomplete: truncated]")
    assert deep > 2 * 250 and (f"limit: {deep} samples were too deep",) in stacks


@everywhere
@each_version
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT], ids=str)
def test_a_signal_ends_it_as_ever_and_leaves_the_profile(tmp_path, arch, version, number):
    only_if_thorough(arch, version)
    statuses = []
    for enabled in (0, 1):
        settings = {"CORECLR_ENABLE_PROFILING": enabled, "JITUNWIND_OUTPUT": tmp_path / "cpu.folded"}
        arguments = [*WITH_NO_CORE, "env", "--default-signal=INT,HUP,QUIT",
                     *command("scenarios", arch, version, ["forever", 300], settings)]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as process:
            try:
                assert process.stdout.readline() == "ready\n"
                process.send_signal(number)
                statuses.append(process.wait(TIMEOUT))
            finally:
                process.kill()
    assert statuses[0] == statuses[1]
    stacks = read_folded(tmp_path / "cpu.folded")
    assert count(stacks, lambda stack: SPIN in stack and stack[0] in entries(stacks)) > 10


@pytest.mark.parametrize("arch, version", [("aarch64", 10), (HOST, 8), (HOST, 10), (f"{HOST}-musl", 10)])
@pytest.mark.parametrize("crash, number", [("throw", signal.SIGABRT), ("fail-fast", signal.SIGABRT),
                                           ("overflow", signal.SIGABRT), ("abort", signal.SIGABRT),
                                           ("native-fault", signal.SIGSEGV)])
def test_a_crash_leaves_the_profile_and_replaces_no_file(tmp_path, arch, version, crash, number):
    if crash not in ("throw", "native-fault"):
        only_if_thorough(arch)
    (tmp_path / "cpu.folded").write_text("earlier 1\n")
    os.utime(tmp_path / "cpu.folded", (0, 1))
    result = run([*WITH_NO_CORE, *command("scenarios", arch, version, [crash, 300],
                                          {"JITUNWIND_OUTPUT": tmp_path / "cpu.folded"})], cwd=tmp_path)
    assert result.returncode == -number and "a crash does not replace" in result.stderr, result.stderr[-2000:]
    (written,) = tmp_path.glob("cpu-*.folded")
    assert has(read_folded(written), SPIN) and (tmp_path / "cpu.folded").read_text() == "earlier 1\n"


@everywhere
def test_a_hangup_that_the_application_handles_has_the_effect_that_it_asks_for(tmp_path, arch):
    """It cancels the first, and lets the second take its course."""
    result = run(["env", "--default-signal=HUP", *command("scenarios", arch, 10, ["hangups", 300],
                                                          {"JITUNWIND_OUTPUT": tmp_path / "cpu.folded"})])
    assert (result.returncode, result.stdout) == (-signal.SIGHUP, "survived\n")
    assert has(read_folded(tmp_path / "cpu.folded"), SPIN)


def test_a_folder_that_is_removed_is_made_again_and_losses_are_counted(tmp_path):
    folder = tmp_path / "parent/windows"
    settings = {"JITUNWIND_FOLDER": folder, "JITUNWIND_PERIOD": 1}
    with subprocess.Popen(command("scenarios", HOST, 10, ["forever", 0], settings), stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            folder.parent.rename(tmp_path / "first")
            folder.parent.touch()
            assert "cannot write" in process.stderr.readline()
            assert "not delivered so far: 1" in process.stderr.readline()
            folder.parent.unlink()
            process.terminate()
            process.wait(TIMEOUT)
        finally:
            process.kill()
    assert "profiles were not delivered" in pprof("-comments", max(folder.iterdir()), cwd=tmp_path).stdout


@each_version
def test_native_exit_leaves_the_profile(tmp_path, version):
    assert scenario(tmp_path, ["native-exit", 300], version=version, status=7).stderr == ""
    assert has(read_folded(tmp_path / "cpu.folded"), SPIN)


def test_the_default_file_is_in_the_folder_that_it_started_in(tmp_path):
    scenario(tmp_path, ["move", 200], JITUNWIND_OUTPUT=None)
    (name,) = os.listdir(tmp_path)
    assert re.fullmatch(r"jitunwind-\d+\.pb\.gz", name)
    assert SPIN in pprof("-top", name, cwd=tmp_path).stdout


@pytest.mark.parametrize("name, value, cause, files", [
    ("JITUNWIND_HZ", "fast", "whole number", ["cpu.folded"]),
    ("JITUNWIND_HZ", "0", "from 1 to", ["cpu.folded"]),
    ("JITUNWIND_PROFILES", "cpu,gpu", "a list of cpu, wall", ["cpu.folded"]),
    ("JITUNWIND_LOG", "loud\nand long", "loud?and long", ["cpu.folded"]),
    ("JITUNWIND_OUPUT", "x.folded", "JITUNWIND_OUPUT is not a setting", ["cpu.folded"]),
    ("JITUNWIND_OUTPUT", "cpu.txt", "does not end in", ["cpu.txt.pb.gz"]),
    ("JITUNWIND_OUTPUT", "missing/cpu.folded", "No such file or directory", []),
    ("JITUNWIND_OUTPUT", "/dev/null/cpu.folded", "Not a directory", []),
    ("CORECLR_PROFILER", "{00000000-0000-0000-0000-000000000001}", "must be {606450BE", []),
])
def test_a_bad_setting_gets_one_line(tmp_path, name, value, cause, files):
    result = scenario(tmp_path, ["spin", 50], **{name: value})
    (line,) = result.stderr.splitlines()
    assert line.startswith("jitunwind: ") and cause in line
    assert (result.stdout, os.listdir(tmp_path)) == ("done\n", files)


def test_values_are_taken_as_people_type_them(tmp_path):
    result = scenario(tmp_path, ["spin", 50], JITUNWIND_OUTPUT=' "my %t 100%%.Folded"\r',
                      JITUNWIND_PROFILES="CPU ", JITUNWIND_HZ=" 123\r", JITUNWIND_LOG="'Info'")
    assert "at 123 Hz" in result.stderr
    assert os.listdir(tmp_path) == ["my cpu 100%.Folded"]
