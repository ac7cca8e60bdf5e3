"""The times that `record` and `attach` keep, against the clock of the program itself."""

import os
import re
import subprocess

import pytest

from commands import binary, loader_settings, on, output
from harness.places import app, target
from profiles import parse, totals_command
from support import HOST, TIMEOUT, only_in_a_thorough_run, run
from test_command_attach import wait_until
from viewers import firefox, firefox_self, firefox_threads, rows, speedscope

CAUSE, USUAL = "Totals!Timed.RebuildIndex", "Totals!Timed.HandleRequest"
ELSEWHERE = [f"{HOST}-musl", "aarch64-musl", *["aarch64"] * (HOST != "aarch64")]


def numbers(text):
    return {name: int(value) for name, value in map(str.split, text.splitlines())}


def recorded(folder, arch, *options, scenario, version=10):
    """What the program says that it did, and the command's summary. With W^X on, QEMU misses the runtime's changes to
    its write barrier, and a background collection then crashes, with or without the agent."""
    program = on(arch, app("totals", arch, version) / "totals", *scenario, **loader_settings(arch))
    words = on(arch, binary(arch), "record", *options, "--", *program, TMPDIR=folder)
    result = run(words, cwd=folder, stdin=subprocess.DEVNULL,
                 env={**os.environ, "DOTNET_EnableWriteXorExecute": str(int(arch.startswith(HOST)))})
    assert result.returncode == 3, result.stderr
    return numbers(result.stdout), result.stderr


def top_method(*arguments):
    return re.search(r"% +\S+ \S+ +\S+% +(\S+)", output("report", *arguments))[1]


@pytest.mark.parametrize("arch", [HOST, *ELSEWHERE])
def test_every_format_puts_a_stall_at_its_time(tmp_path, arch):
    if arch != "aarch64":
        only_in_a_thorough_run("repeats another test")
    outputs = [word for ending in ("pb.gz", "csv", "speedscope.json", "firefox.json.gz")
               for word in ("-o", f"%t.{ending}")]
    said, _ = recorded(tmp_path, arch, "-t", "cpu,wall", *outputs, scenario=["stall", 5])
    cpu = tmp_path / "cpu.pb.gz"
    start, end = ((said[name] - parse(cpu.read_bytes()).time_nanos) / 1e9 for name in ("stall.start", "stall.end"))
    assert top_method(cpu) == USUAL
    assert top_method(cpu, "--from", f"{start:.3f}", "--to", f"{end:.3f}") == CAUSE

    # The program read its clock before and after the method, so no delay can put a sample outside.
    times = [float(row["time_seconds"]) for row in rows(tmp_path / "cpu.csv") if row["method"] == CAUSE]
    assert len(times) > 20 and start - 0.001 <= min(times) and max(times) <= end + 0.001

    # A thread's wall time covers its life once, so in any range within that life it is the range's length.
    spans = [(float(row["time_seconds"]), float(row["duration_seconds"])) for row in rows(tmp_path / "wall.csv")
             if row["thread_id"] == row["pid"]]
    covered = sum(max(0, min(first + length, end) - max(first, start)) for first, length in spans)
    assert covered == pytest.approx(end - start, rel=0.25)

    _, profiles = speedscope(tmp_path / "cpu.speedscope.json")
    assert [name.split()[0] for name, samples in profiles.items()
            if any(CAUSE in stack for stack, _ in samples)] == ["maintenance"]
    with firefox(tmp_path / "cpu.firefox.json.gz") as ask:
        ask("zoom", "push", f"{start:.3f},{end:.3f}")
        own = firefox_self(ask, firefox_threads(ask)["maintenance"])
        assert own[CAUSE] == pytest.approx(2000, rel=0.25)


def paused(summary):
    count, milliseconds = re.search(r"GC pauses: (\d+), ([\d.]+) ms in all", summary).groups()
    return int(count), float(milliseconds)


def check_pauses(measure, figure):
    """The runtime and the agent read the clock microseconds apart. A busy machine can take the CPU away in between, so
    this allows three runs. A fault in the agent would fail them all."""
    for _ in range(3):
        said, summary = measure()
        count, milliseconds = paused(summary)
        figure(f"{count} pauses, {milliseconds} ms; the runtime counts {said['paused'] / 1e6:.2f} ms")
        assert count >= said["collections"]
        if milliseconds == pytest.approx(said["paused"] / 1e6, rel=0.05):
            return count, milliseconds
    pytest.fail("the pauses differ from the runtime's total by over 5%")


@pytest.mark.parametrize("arch, version", [(HOST, 10), (HOST, 8), (HOST, 11), *((arch, 10) for arch in ELSEWHERE)])
def test_gc_pauses_add_up_to_the_runtimes_own_total(tmp_path, figure, arch, version):
    if version != 10 or arch != "aarch64":
        only_in_a_thorough_run("repeats another test")
    totals = check_pauses(
        lambda: recorded(tmp_path, arch, "-o", "cpu.pb.gz", scenario=["pauses", 2], version=version), figure)
    assert paused(output("report", tmp_path / "cpu.pb.gz")) == totals


def test_no_pause_of_a_storm_is_lost(tmp_path, figure):
    only_in_a_thorough_run("repeats another test")
    said, summary = recorded(tmp_path, HOST, "-t", "exception", scenario=["brief-pauses", 4])
    count, milliseconds = paused(summary)
    figure(f"{count} pauses, {milliseconds} ms; the runtime counts {said['paused'] / 1e6:.2f} ms")
    assert count == said["collections"]


def attached(sockets, folder):
    """The program starts its work once the command's checkpoint shows that it is profiling."""
    arguments = totals_command(target(HOST), ["attached-pauses", 0.5], TMPDIR=sockets, CORECLR_ENABLE_PROFILING=0)
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready 1\n"
            with subprocess.Popen(on(HOST, binary(), "attach", process.pid, "-o", "cpu.pb.gz", TMPDIR=sockets),
                                  cwd=folder, stderr=subprocess.PIPE, text=True) as tool:
                wait_until(lambda: any(folder.glob("*-partial-*")) or tool.poll() is not None)
                return numbers(process.communicate("", TIMEOUT)[0]), tool.communicate(timeout=TIMEOUT)[1]
        finally:
            process.kill()


def test_attach_has_the_pauses_of_its_own_time_only(sockets, tmp_path, figure):
    check_pauses(lambda: attached(sockets, tmp_path), figure)
