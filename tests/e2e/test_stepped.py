"""A short run of the benchmark: the truth at every instruction, from single-stepping."""

import re
from collections import Counter

import pytest

from harness import accuracy, chart, corpus, generated, misses, report, speed, workloads
from harness.launch import JIT, STRIPPED
from harness.places import BUILD, HOST, OURS, contestants, output_of
from support import ARCHITECTURES, ON_MUSL, only_if_thorough

everywhere = pytest.mark.parametrize("arch", ARCHITECTURES)
OUR_WALKS = [OURS, "jitunwind_backtrace", "jitunwind_walk", "patched unw_step", "patched unw_backtrace"]


def stepped(arch, workload, steps=0, unwinders=(OURS,)):
    if isinstance(workload, str):
        (workload,) = workloads.choose(arch, [workload])
    return accuracy.step_through(accuracy.Plan(arch, list(unwinders), steps, misses=100), workload)


def describe(outcome):
    return "".join(misses.text(miss) for miss in outcome.misses[:5])


def assert_perfect(outcome, least, name=OURS):
    counts = outcome.counts[name]["all"]
    assert set(counts) == {"right"} and counts["right"] >= least, describe(outcome)


def assert_short_only_in(outcome, place, most):
    """Nothing is wrong, and a walk ends early only after a frame in that place."""
    counts = outcome.counts[OURS]["all"]
    assert set(counts) <= {"right", "incomplete"} and counts["incomplete"] <= most, describe(outcome)
    assert all(re.match(place, miss["true"][miss["right frames"] - 1]) for miss in outcome.misses), describe(outcome)


@everywhere
def test_the_judge_sees_a_corrupted_rule(arch):
    counts = stepped(arch, workloads.own("corrupt", JIT, "--corrupt")).counts[OURS]["all"]
    assert counts["wrong"] > 0 and counts["right"] > 0


@everywhere
def test_native_code_and_every_contestant(arch):
    chosen = workloads.choose(arch, ["shapes", "shapes-stripped", "jit"])
    results = accuracy.measure(accuracy.Plan(arch, contestants(arch), 0 if arch == HOST else 1500), chosen)
    for workload in results["workloads"].values():
        assert len(workload) == len(contestants(arch)) and all(set(workload[name]) == {"right"} for name in OUR_WALKS)
    shapes = results["workloads"]["shapes"]
    assert shapes[OURS]["right"] > 8000 and shapes["frame pointers"]["wrong"] > 0
    assert "100%" in report.markdown({"accuracy": {arch: results}})


@everywhere
def test_the_peers_are_right_where_gcc_gives_them_cfi(arch):
    """Otherwise the harness would be to blame for their misses."""
    peers = ["stock_step", "llvm", "libdw", "libgcc"]
    shares = {peer: chart.share_right(counts["all"])
              for peer, counts in stepped(arch, "gcc-O1", 6000, peers).counts.items()}
    assert len(shares) == len(peers) and min(shares.values()) > 0.95, shares


@everywhere
def test_blocking_calls_and_the_loader(arch):
    assert_perfect(stepped(arch, "libc"), 10000)


@everywhere
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_generated_code(figure, arch, compiler):
    """With no CFI, a computed goto's target cannot always be told from the next function."""
    stripped = Counter()
    for workload in generated.workloads(arch):
        if workload.name.startswith(compiler):
            outcome = stepped(arch, workload, 6000)
            if workload.suite != STRIPPED:
                assert_perfect(outcome, 6000)
            else:
                assert_short_only_in(outcome, "generated", 600)
                stripped += outcome.counts[OURS]["all"]
    figure(f"with CFI stripped: {dict(stripped)}")
    assert chart.share_right(stripped) > 0.98


@everywhere
@pytest.mark.parametrize("name", ["ninja-stripped", "ripgrep", "gmp-stripped", "openssl", "go"])
def test_the_start_of_some_of_the_corpus(arch, name):
    outcome = stepped(arch, name, 8000)
    assert_short_only_in(outcome, "ld-linux", 2)
    assert outcome.counts[OURS]["all"]["right"] >= 7998


@everywhere
def test_fibers_and_longjmp(arch):
    assert_short_only_in(stepped(arch, "glibc", 3000), "libc", 20)


@everywhere
def test_subroutines_that_share_a_frame(arch):
    """Only the recursive pattern keeps return addresses on a stack of PCRE2's own."""
    outcome = stepped(arch, "pcre2", corpus.STEPS)
    assert_short_only_in(outcome, "0x", 200)
    assert all(miss["step"] > 15000 for miss in outcome.misses)


@everywhere
def test_a_throw(arch):
    """Once saved registers are overwritten, a frame pointer must be guessed, and a cold part has no prologue."""
    outcome = stepped(arch, "throw")
    assert_short_only_in(outcome, "libgcc_s|throws.*cold", outcome.counts[OURS]["all"]["right"] // 40)


@everywhere
@pytest.mark.parametrize("name, version, tiers", [("stepped", 10, "first"), ("composite", 8, "off"),
                                                  ("stepped", 11, "signed")])
def test_managed_code(figure, arch, name, version, tiers):
    only_if_thorough(arch, version)
    outcome = stepped(arch, workloads.managed(arch, name, version, tiers), 12000 if arch == HOST else 1500)
    figure(f"{outcome.counts[OURS]['all']['right']} steps at {len(outcome.places['all'])} places")
    assert_short_only_in(outcome, "libcoreclr", 5)  # where it has replaced the link register with a context's
    assert outcome.counts[OURS]["all"]["right"] > 15000
    assert set(outcome.traces) == {"right"} and outcome.traces["right"] >= 60
    kinds = {"Tier 0", "funclet", "stub", "dynamic"} if name == "stepped" else {"composite"}
    assert {f"kind: {kind}" for kind in kinds} <= set(outcome.places)
    if arch == "aarch64" and name == "stepped":
        assert {f"prologue of frame type {number}" for number in range(1, 6)} <= set(outcome.places)


@pytest.mark.parametrize("target", ON_MUSL)
@pytest.mark.parametrize("name", ["shapes-stripped", "libc", "musl", "stepped-10-first"])
def test_musl_with_no_symbols_or_unwind_tables(figure, target, name):
    if name.startswith("stepped"):
        only_if_thorough(target)
    loader = next((BUILD / target / "musl").glob("ld-musl-*"))
    assert not re.search(r"\.eh_frame|\.symtab", output_of(["readelf", "-SW", str(loader)]))
    outcome = stepped(target, name, {"musl": 60000, "stepped-10-first": 1500}.get(name, 0))
    counts = outcome.counts[OURS]["all"]
    figure(str(dict(counts)))
    assert set(counts) <= {"right", "incomplete"}, describe(outcome)
    assert counts["right"] >= max(3000, (0.99 if name == "musl" else 0.999) * sum(counts.values())), describe(outcome)
    assert any(loader.name in place for place in outcome.places["all"])


@pytest.mark.parametrize("version", [8, 10])
def test_analysis_agrees_with_xdata(version):
    result = accuracy.differential(version, stride=7)
    assert result["instructions"] > 200000
    assert result["differences"] == 0, result["examples"]


@pytest.mark.parametrize("code", ["framed", "library", "jit"])
def test_a_warm_walk_makes_no_system_call_and_a_cold_one_none_for_each_frame(code):
    ours = speed.unwinders(HOST)[0]
    assert speed.system_calls(speed.Case(code, "warm"), ours) == (OURS, {"per_walk": 0})
    assert 1 < speed.system_calls(speed.Case(code, "cold"), ours)[1]["per_walk"] < 4  # for some 30 new frames


def test_names_stay_text_in_the_chart():
    name = "<b> & co"
    drawn = chart.svg({"machine": "ARM64", "accuracy": {"aarch64": {"unwinders": {name: {JIT: {"right": 1}}}}},
                       "speed": {"nanoseconds": {str(speed.HEADLINES[0]): {name: {"fault": "crashed"}}}}})
    assert "&lt;b&gt; &amp; co" in drawn and name not in drawn
