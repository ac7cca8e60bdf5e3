"""bench/run, as a user with a program of their own would call it."""

import json

import pytest

from harness.places import tool
from support import ARCHITECTURES, HOST, ROOT, check, run

PROGRAM = """
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
volatile int sink;
static void on_signal(int number) { sink += number; }
__attribute__((noinline)) int descend(int depth) { return depth ? descend(depth - 1) + (sink++ & 1) : raise(SIGUSR1); }
int main(int count, char **arguments)
{
    signal(SIGUSR1, on_signal);
    descend(atoi(arguments[1]));
    return count == 3 ? *(volatile int *)0 : 7;
}
"""


def bench(*arguments, cwd=None):
    return run([ROOT / "bench/run", *arguments], cwd=cwd)


def build(folder, arch, *options):
    check(tool(arch, "gcc"), "-O2", *options, "-x", "c", "-", "-o", folder / "my program", input=PROGRAM)
    return folder / "my program"


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_deep_recursion_its_misses_and_a_comparison(tmp_path, arch):
    build(tmp_path, arch)
    first = bench("accuracy", "--unwinders", "jitunwind,frame_pointers", "--misses", "1", "--json", "old.json",
                  "--", "./my program", "1100", cwd=tmp_path)
    assert first.returncode == 0, first.stderr
    assert "my program ended with status 7" in first.stdout and "(main+0x" in first.stdout
    results = json.loads((tmp_path / "old.json").read_text())
    commit = check("git", "describe", "--always", "--dirty", "--exclude=*", cwd=ROOT)
    assert results["measured with"]["commit"] in commit
    counts = results["accuracy"][arch]["workloads"]["my program"]
    assert set(counts["jitunwind"]) == {"right"} and counts["jitunwind"]["right"] > 10000
    (miss,) = results["accuracy"][arch]["misses"]
    assert miss["unwinder"] == "frame pointers" and miss["instruction"] and miss["true"] != miss["given"]

    counts["jitunwind"]["wrong"] = counts["jitunwind"]["right"]
    (tmp_path / "new.json").write_text(json.dumps(results))
    comparison = bench("compare", "old.json", "new.json", cwd=tmp_path).stdout
    assert "100% -> 50.000%" in comparison and "Of 2 accuracy results that both runs have, 1 changed" in comparison

    crashed = bench("accuracy", "--unwinders", "jitunwind", "--", tmp_path / "my program", "2", "--")
    assert crashed.returncode == 0 and "was ended by signal 11" in crashed.stdout and "100%" in crashed.stdout


@pytest.mark.parametrize("arguments, cause", [
    (["--", "absent"], "No such file"), (["--", "script"], "name its interpreter"),
    (["--", "my program"], "not a dynamically linked"), (["--workloads", "lau"], 'no workload called "lau"'),
    (["--steps", "0"], "at least 1"), (["--json", "nowhere/a.json"], "cannot write")], ids=range(6))
def test_a_mistake_gets_its_cause(tmp_path, arguments, cause):
    (tmp_path / "script").write_text("#!/bin/sh\n")
    if "my program" in arguments:
        build(tmp_path, HOST, "-static")
    result = bench("accuracy", *arguments, cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr and "Traceback" not in result.stderr
