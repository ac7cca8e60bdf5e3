"""A second JIT: V8, through the drop-in and its settings alone."""

import re
import shutil
from collections import Counter

import pytest

import node_tree
from judge import PerfMap
from support import ARCHITECTURES, BUILD, HOST, ROOT, only_if_thorough, run

SAMPLES = 5000
SOURCES = {"perf map": ("JITUNWIND_PERF_MAP", "/tmp/perf-%p.map", []),
           "jitdump": ("JITUNWIND_JITDUMP", "jit-%p.dump", ["--perf-prof", "--perf-prof-unwinding-info"])}


def sample(tmp_path, arch, source):
    setting, path, options = SOURCES[source]
    (tmp_path / "tree.js").write_text(node_tree.program() + "console.error(process.pid);")
    node = "node" if arch == HOST else BUILD / "arm64-node/usr/bin/node"
    result = run(["env", f"QEMU_ROOT={BUILD / 'arm64-node'}", ROOT / "tools/run", f"{arch}-gnu", "--every-instruction",
                  f"{setting}={path}", node, "--allow-natives-syntax", "--no-turbo-inlining", "--sparkplug",
                  "--no-concurrent-recompilation", "--perf-basic-prof", *options, "tree.js",
                  BUILD / f"{arch}-gnu/tests/sampler.node", str(SAMPLES), "500" if arch == HOST else "5000"],
                 cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    *lines, entry = result.stdout.splitlines()
    perf_map = PerfMap(tmp_path / shutil.move(f"/tmp/perf-{int(result.stderr)}.map", tmp_path))
    return [line.split("|") for line in lines], int(entry.split()[1], 16), perf_map


def split(perf_map, text):
    """The tree's functions from the root, and the addresses below the driver."""
    pcs = [int(pc, 16) for pc in text.split()]
    names = [perf_map.name(pc - (depth > 0)) for depth, pc in enumerate(pcs)]
    driver = next((depth for depth, name in enumerate(names) if re.search(r"[~^*]drive ", name)), len(pcs))
    numbers = [int(number) for name in names[:driver] for number in re.findall(r"[~^*]node(\d+) ", name)]
    return tuple(numbers[::-1]), tuple(pcs[driver + 1:])


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_stacks_are_right(tmp_path, figure, arch, source):
    if source != "jitdump":
        only_if_thorough(arch)
    samples, entry, perf_map = sample(tmp_path, arch, source)
    # The driver is called once, so one sequence lies below it. That ends in the program's entry.
    ((below, _),) = Counter(split(perf_map, walked)[1] for _, _, walked, _ in samples).most_common(1)
    assert 0 < below[-1] - entry < 64
    counts, faults = Counter(), Counter()
    for marker, name, walked, frame_pointers in samples:
        truths = node_tree.possible(int(marker))
        pc = int(walked.split()[0], 16)
        is_right = split(perf_map, walked) in {(truth, below) for truth in truths}
        counts["right"] += is_right
        counts["frame pointers"] += split(perf_map, frame_pointers)[0] in truths
        function = re.search(r"[~^*]node\d+", perf_map.name(pc))
        counts["JIT"] += bool(function)
        counts["named"] += bool(function) and function[0] in name
        faults[f"{perf_map.name(pc)[:40]} {pc:#x} ({len(walked.split())} frames)"] += not is_right
    figure(f"of {len(samples)}: {dict(counts)}")
    assert len(samples) >= SAMPLES
    assert counts["right"] >= 0.99 * len(samples), faults.most_common(20)
    assert counts["named"] == counts["JIT"] > len(samples) / 2
    assert counts["frame pointers"] < 0.95 * len(samples)
