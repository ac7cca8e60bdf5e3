"""Settings from the application's code, and the agent's health."""

import os
import re
import subprocess

import pytest

from commands import jitunwind
from profiles import read, total, totals, totals_command, under
from receiver import TYPES, Receiver
from support import BUILD, HOST, TIMEOUT, cpu_of_children, only_if_thorough
from test_export import NATIVE, wait_until


@pytest.mark.parametrize("target, at_start", [
    *((f"{arch}-{libc}", None) for arch in sorted({HOST, "aarch64"}) for libc in ("gnu", "musl")),
    (NATIVE, "none"), (NATIVE, "lock")])
def test_code_sets_the_server_service_labels_and_types(tmp_path, target, at_start):
    only_if_thorough(target)
    with Receiver() as server:
        said, lines = totals(tmp_path, target, "configure", 0.4, APP_SERVER=server.url, APP_TYPES="All",
                             JITUNWIND_PROFILES=at_start, JITUNWIND_LABELS="team=environment", JITUNWIND_PERIOD="30m")
    assert (said["refused"], said["configured"], said["active"]) == ("True", "True", "63")
    lines = [line for line in lines if "blocked threads have no stacks" not in line]  # under user-mode QEMU
    assert len(lines) == 2 and "does not start with http" in lines[0] and "team is given twice" in lines[1]
    assert set().union(*(push.types for push in server.pushes)) == TYPES and os.listdir(tmp_path) == []
    assert {(push.labels["service_name"], push.labels["region"], push.labels["team"]) for push in server.pushes} == {
        ("from code", "eu", "environment")}
    assert bool(under(server.samples("process_cpu"), "Operated.Before")) == (at_start is None)
    assert total(under(server.samples("process_cpu"), "Known.Compute"), "cpu") == pytest.approx(0.4e9, rel=0.3)
    assert total(under(server.samples("lock"), "Known.Contend"), "lock_count") <= 3


def test_types_from_code_get_files_of_their_own(tmp_path):
    totals(tmp_path, NATIVE, "configure", 0.2, APP_TYPES="Lock,Exception", JITUNWIND_OUTPUT="run.pb.gz")
    assert sorted(os.listdir(tmp_path)) == ["run-exception.pb.gz", "run-lock.pb.gz", "run.pb.gz"]
    cpu = read(tmp_path / "run.pb.gz")
    assert under(cpu, "Operated.Before") and not under(cpu, "Known.Compute")
    assert under(read(tmp_path / "run-exception.pb.gz"), "Known.Throw")[0].labels == {"region": "eu", "team": "code"}


@pytest.mark.parametrize("target", sorted({NATIVE, "aarch64-gnu"}))
def test_doctor_and_the_metrics_say_what_the_server_saw(tmp_path, target):
    def take_only_two(_, body):
        """doctor's own upload is empty."""
        if body and len(server.pushes) < 2:
            return None
        refused.extend([body] * bool(body))
        return 401, "no tenant"

    def doctor():
        return jitunwind("doctor", process.pid, TMPDIR=tmp_path).stdout

    only_if_thorough(target)
    refused, before = [], cpu_of_children()
    with Receiver(take_only_two) as server:
        arguments = totals_command(target, ["health", 0.02], JITUNWIND_SERVER=server.url, JITUNWIND_PERIOD=1,
                                   DOTNET_STARTUP_HOOKS=BUILD / "managed/Jitunwind.dll", DOTNET_EnableDiagnostics_IPC=0)
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                              text=True) as process:
            try:
                assert process.stdout.readline() == "ready 1\n"
                wait_until(lambda: refused)
                wait_until(lambda: "latest upload failed" in doctor())
                shown = doctor()
                lines = process.communicate("", TIMEOUT)[0].splitlines()
            finally:
                process.kill()
    used = cpu_of_children() - before
    metrics = {name.removeprefix("jitunwind."): float(value) for name, value in map(str.split, lines)}
    assert "sampling cpu" in shown and "uploads: 2 accepted" in shown and "401: no tenant" in shown
    assert metrics["uploads.accepted"] == 2 and metrics["samples.dropped"] == 0
    assert 1 <= metrics["uploads.failed"] <= len(refused) and 1 <= metrics["profiles.dropped"] <= len(refused)
    stacks = [sample for sample in server.samples("process_cpu") if not sample.stack[0].startswith("[unsampled")]
    assert len(stacks) <= int(re.search(r"(\d+) samples: ", shown)[1]) <= metrics["samples"] <= 99 * (used + 1)
    assert metrics["samples.guessed"] < 0.5 * metrics["samples"] < metrics["samples.complete"]
    own = total([sample for sample in server.samples("process_cpu") if "[unsampled: profiler]" in sample.stack], "cpu")
    assert own / 1e9 < metrics["cpu.time"] < used
