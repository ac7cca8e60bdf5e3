"""Stacks that are known by construction, sampled at any instruction of real CoreCLR."""

import re
from pathlib import Path

import pytest

import judge
from support import (ARCHITECTURES, HOST, IS_THOROUGH, ON_MUSL, command, count, cpu_of_children, describe, entries,
                     is_incomplete, only_if_thorough, only_in_a_thorough_run, read_folded, run, sampled)

SAMPLES = 5000


def profile(tmp_path, arch, version, samples, settings):
    settings = {"JITUNWIND_OUTPUT": tmp_path / "%p.folded", "DOTNET_PerfMapEnabled": 3 if version > 6 else 1,
                "DOTNET_PerfMapJitDumpPath": tmp_path, **settings}
    before = cpu_of_children()
    result = run(command("calltree", arch, version, [samples, tmp_path / "records"], settings, True))
    assert (result.returncode, result.stderr) == (0, "")
    (folded,) = tmp_path.glob("*.folded")
    # The profile ends after the program has read its clock, and before the process does. Stepped by an emulator, the
    # agent's work in between takes seconds.
    assert 0.97 * float(result.stdout.split()[-1]) < sum(read_folded(folded).values()) / 250 < 1.03 * (
        cpu_of_children() - before)
    name = f"perf-{folded.stem}.map"
    if not (tmp_path / name).exists():  # .NET 6 knows one place only
        (tmp_path / name).write_bytes(Path("/tmp", name).read_bytes())
        for stray in (name, f"perfinfo-{folded.stem}.map"):
            Path("/tmp", stray).unlink(missing_ok=True)
    perf_map = judge.PerfMap(tmp_path / name)
    return read_folded(folded), perf_map, *judge.judge_records(tmp_path / "records", perf_map)


def is_in_tree(stack):
    return any(judge.label(name).startswith("Node") for name in stack)


def is_right(stack, chains=judge.SOURCE_CHAINS):
    return stack[2:3] == (judge.ROOT,) and judge.tree_part(stack) in chains


def check(stacks, verdicts, faults, samples, bar, figure, chains=judge.SOURCE_CHAINS):
    # The C library does not know an emulator's own thread, whose time has no stack to judge.
    assert stacks.pop(("[unsampled: unknown stack]",), 0) < 0.005 * sum(stacks.values())
    stacks = sampled(stacks)
    inside = count(stacks, is_in_tree)
    outside = sum(stacks.values()) - inside
    roots = entries(stacks)
    strays = count(stacks, lambda stack: not is_in_tree(stack) and stack[0] not in roots)
    figure(f"{verdicts['right']} of {verdicts['all']} right, {verdicts['wrong']} wrong; frame pointers "
           f"{verdicts['frame pointers'] / verdicts['all']:.1%}; {outside - strays} of {outside} outside")

    assert verdicts["all"] >= samples
    assert verdicts["right"] >= bar * verdicts["all"], "\n".join(faults[:20])
    assert verdicts["wrong"] == 0, "\n".join(faults[:20])
    assert verdicts["disagreements"] == 0
    assert verdicts["frame pointers"] < 0.95 * verdicts["all"]

    # The agent's own file, which has no marker to go by.
    def is_wrong(stack):
        return is_in_tree(stack) and not is_right(stack, chains) and not is_incomplete(stack)

    assert inside >= 0.9 * samples
    assert count(stacks, is_wrong) == 0, describe(stacks, is_wrong)
    assert count(stacks, lambda stack: is_right(stack, chains)) >= bar * inside, describe(stacks, is_incomplete)
    assert outside > 0
    assert strays <= (1 - bar) * outside, describe(stacks, lambda stack: stack[0] not in roots)


@pytest.mark.parametrize("tiering", [1, 0])
@pytest.mark.parametrize("version", [8, 10])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_stacks_are_right(tmp_path, figure, arch, version, tiering):
    only_if_thorough(arch, tiering and version)
    if (version, tiering) == (8, 0):
        only_in_a_thorough_run("the other three runs cover the same code")
    stacks, perf_map, verdicts, faults = profile(tmp_path, arch, version, SAMPLES,
                                                 {"DOTNET_TieredCompilation": tiering})
    check(stacks, verdicts, faults, SAMPLES, 0.999, figure)

    # The workload did what it is meant to.
    chains = {judge.tree_part(stack) for stack in stacks if is_right(stack)}
    reached = [node for node in judge.NODES if node.source_chain() in chains]
    assert {node.body for node in reached} | {"root", "driver"} == {node.body for node in judge.NODES}
    assert {node.call for node in reached} == {node.call for node in judge.NODES}
    tiers = {tier for *_, name in perf_map.rows for tier in re.findall(r"Node\d+.*\[(\w+)\]$", name)}
    assert not tiering or {"OptimizedTier1", "OptimizedTier1OSR"} <= tiers


@pytest.mark.parametrize("target", ON_MUSL)
def test_on_musl(tmp_path, figure, target):
    stacks, _, verdicts, faults = profile(tmp_path, target, 10, SAMPLES, {})
    check(stacks, verdicts, faults, SAMPLES, 0.999, figure)
    assert count(stacks, lambda stack: is_right(stack) and "hop_compare" in stack[:-1]) > 100


@pytest.mark.parametrize("version", [6, 9, 11])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_other_runtimes(tmp_path, monkeypatch, figure, arch, version):
    if version != 11:
        only_if_thorough(arch)
    # .NET 11 can sign return addresses, on a CPU that has pointer authentication.
    monkeypatch.setenv("QEMU_CPU", "max,pauth-impdef=on" if version == 11 else "neoverse-n1")
    stacks, _, verdicts, faults = profile(tmp_path, arch, version, 1500, {"DOTNET_JitPacEnabled": 1})
    check(stacks, verdicts, faults, 1500, 0.999, figure)


@pytest.mark.parametrize("version", [8, 10])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_analysis_alone(tmp_path, figure, arch, version):
    only_if_thorough(arch, version)
    samples = SAMPLES if IS_THOROUGH or arch == HOST else 1000
    stacks, _, verdicts, faults = profile(tmp_path, arch, version, samples, {"JITUNWIND_RULES": "analysis"})
    check(stacks, verdicts, faults, samples, 0.99, figure, judge.CHAINS)  # only unwind data tells funclets apart
