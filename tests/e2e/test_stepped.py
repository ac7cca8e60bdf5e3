"""A short run of the benchmark: the truth at every instruction, from single-stepping."""

import re

import pytest

from harness import accuracy, chart, report, speed
from harness.accuracy import Results, Workload
from harness.places import BUILD, HOST, OURS, output_of, unwinders
from support import ARCHITECTURES, ON_MUSL, only_if_thorough

everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)
OUR_WALKS = [OURS, "jitunwind_backtrace", "jitunwind_walk", "patched unw_step", "patched unw_backtrace"]


def stepped(arch, workload, most_steps, only_ours=True):
    results = Results()
    accuracy.step_through(arch, workload, most_steps, only_ours)
    accuracy.add_results(results, arch, workload)
    return results


def assert_perfect(results, name, least):
    tally = results.tallies[name]
    assert set(tally.counts["all"]) == {"right"}, tally.faults.most_common(10)
    assert tally.counts["all"]["right"] >= least


@everywhere
def test_the_judge_sees_a_corrupted_rule(arch):
    counts = stepped(arch, Workload("corrupt"), 1000).tallies[OURS].counts["all"]
    assert counts["wrong"] > 0 and counts["right"] > 0


@everywhere
def test_native_code_and_every_contestant(arch):
    results = stepped(arch, Workload("native"), 15000 if arch == HOST else 1500, only_ours=False)
    for name in OUR_WALKS:
        assert_perfect(results, name, 15000)
    assert len(results.tallies) == len(unwinders(arch))
    assert results.tallies["frame pointers"].counts["all"]["wrong"] > 0
    assert "100%" in report.markdown({"accuracy": {arch: results.to_json()}})


@everywhere
def test_blocking_calls_and_the_loader(arch):
    only_if_thorough(arch)
    assert_perfect(stepped(arch, Workload("libc"), 15000), OURS, 10000)


@everywhere
def test_other_jits_frames_with_every_entry_point(arch):
    results = stepped(arch, Workload("jit"), 1000, only_ours=False)
    for name in OUR_WALKS:
        assert_perfect(results, name, 300)


@everywhere
@pytest.mark.parametrize("workload", [Workload("stepped", 10, "first"), Workload("composite", 8, "off"),
                                      Workload("stepped", 11, "signed")], ids=str)
def test_managed_code(figure, arch, workload):
    only_if_thorough(arch, workload.version)
    results = stepped(arch, workload, 12000 if arch == HOST else 1500)
    figure(f"{results.tallies[OURS].counts['all']['right']} steps at {len(results.places['all'])} places")
    assert_perfect(results, OURS, 15000)
    assert results.traces == {"right": 11}
    kinds = {"Tier 0", "funclet", "stub", "dynamic"} if workload.app == "stepped" else {"composite"}
    assert {f"kind: {kind}" for kind in kinds} <= set(results.places)
    if arch == "aarch64" and workload.app == "stepped":
        assert {f"prologue of frame type {number}" for number in range(1, 6)} <= set(results.places)
    assert sum(results.ambiguous.values()) < 100


@pytest.mark.parametrize("target", ON_MUSL)
@pytest.mark.parametrize("workload", [Workload("native"), Workload("libc"), Workload("stepped", 10, "first")], ids=str)
def test_musl_with_no_symbols_or_unwind_tables(figure, target, workload):
    if workload.version:
        only_if_thorough(target)
    loader = next((BUILD / target / "musl").glob("ld-musl-*"))
    assert not re.search(r"\.eh_frame|\.symtab", output_of(["readelf", "-SW", str(loader)]))
    results = stepped(target, workload, 12000 if target.startswith(HOST) or not workload.version else 500)
    counts = results.tallies[OURS].counts["all"]
    figure(str(dict(counts)))
    assert set(counts) <= {"right", "incomplete"}, results.tallies[OURS].faults.most_common(10)
    assert counts["right"] >= max(3000, 0.999 * sum(counts.values())), results.tallies[OURS].faults.most_common(10)
    assert any(loader.name in place for place in results.places["all"])


@everywhere
def test_a_walk_stops_where_a_throw_is_overwriting_the_stack(arch):
    only_if_thorough(arch)
    result = accuracy.throw(arch)
    assert set(result["verdicts"]) == {"right", "incomplete"}
    assert result["verdicts"]["incomplete"] < 0.1 * result["verdicts"]["right"]
    assert all("libgcc_s" in place for place in [*result["faults"], *result["ambiguous"]])


@pytest.mark.parametrize("version", [8, 10])
def test_analysis_agrees_with_xdata(version):
    result = accuracy.differential(version, stride=7)
    assert result["instructions"] > 200000
    assert result["differences"] == 0, result["examples"]


@pytest.mark.parametrize("code", ["framed", "library", "jit"])
def test_a_warm_walk_makes_no_system_call_and_a_cold_one_none_for_each_frame(code):
    ours = unwinders(HOST)[0]
    assert speed.system_calls(speed.Case(code, "warm"), ours) == (OURS, {"per_walk": 0})
    assert 1 < speed.system_calls(speed.Case(code, "cold"), ours)[1]["per_walk"] < 4  # for some 30 new frames


def test_names_stay_text_in_the_chart():
    name = "<b> & co"
    drawn = chart.svg({"machine": "ARM64", "accuracy": {"aarch64": {"unwinders": {name: {"all": {"right": 1}}}}},
                       "speed": {"nanoseconds": {str(speed.HEADLINES[0]): {name: {"fault": "crashed"}}}}})
    assert "&lt;b&gt; &amp; co" in drawn and name not in drawn
