"""Whether a stack of the generated call tree is the true one."""

import bisect
import re
from collections import Counter

from tree import HOPS, Tree

NODES = Tree().nodes
CHAINS = {node.chain() for node in NODES}
# A profile shows a finally block and its method as one frame.
SOURCE_CHAINS = {node.source_chain() for node in NODES}
ROOT = "probe_thread"


def label(name):
    """A node's label, STUB for the runtime's glue between two nodes, or the name itself."""
    if name.startswith("[compiling "):
        return name
    node = re.search(r"CallTree[.!](Node\d+)(::|\.)Run", name)
    if node:
        return node[1]
    return "STUB" if re.search(r"IL_STUB_|Program(::|\.)hop_outer", name) else name


def is_node(name):
    return name.startswith("Node") or name in HOPS


def tree_part(names):
    """The frames from probe_thread to the innermost node. Helpers may run above it."""
    labels = [label(name) for name in names[names.index(ROOT) + 1:]]
    while labels and not is_node(labels[-1]):
        labels.pop()
    inner, compare = HOPS[-2:]
    while inner in labels and compare in labels[labels.index(inner):]:
        start = labels.index(inner)
        end = labels.index(compare, start)
        if end == start + 1 or any(map(is_node, labels[start + 1:end])):
            return ("qsort's frames are wrong",)
        labels[start:end] = ["SORTED"]
    return tuple(inner if name == "SORTED" else name for name in labels if name != "STUB")


def possible(marker):
    """The marked node, or a callee whose body is not running: a leaf, prologue or epilogue."""
    nodes = [NODES[marker], *NODES[marker].children]
    for node in nodes:
        if node.body == "hop":
            nodes.extend(node.children)
    return {node.chain() for node in nodes} | ({()} if marker == 0 else set())


def managed(chain):
    return tuple(name for name in chain if name.startswith("Node"))


class PerfMap:
    """The runtime's own names for its code."""

    def __init__(self, path):
        rows = (line.split(" ", 2) for line in path.read_text().splitlines())
        self.rows = sorted((int(start, 16), int(size, 16), name) for start, size, name in rows
                           if re.fullmatch("(0x)?[0-9A-Fa-f]+", start))
        self.starts = [row[0] for row in self.rows]

    def name(self, address):
        start, size, name = self.rows[bisect.bisect_right(self.starts, address) - 1]
        return name if 0 <= address - start < size else ""

    def names(self, stack):
        """From the root. Native frames have the names that dladdr gave the probe.

        A caller is named by the byte before its address, unless a signal interrupted it at its first instruction.
        """
        return [symbol or self.name(pc - (i > 0)) or self.name(pc) or hex(pc)
                for i, (pc, symbol) in enumerate(stack)][::-1]


def parse_stack(text):
    return [(int(pc, 16) if pc != "(nil)" else 0, symbol)
            for pc, symbol in (frame.split(":") for frame in text.split())]


def judge_records(path, perf_map):
    """Counts the probe's records by verdict, and lists the stacks that were not right."""
    first, *lines = path.read_text().splitlines()
    below = [pc for pc, _ in parse_stack(first[1:])]
    verdicts, faults = Counter(), []
    for line in lines:
        head, walked, frame_pointers = line.split("|")
        marker, end, agrees = map(int, head.split())
        stack = parse_stack(walked)
        names = perf_map.names(stack)
        is_right = ([pc for pc, _ in stack[-len(below):]] == below and names[len(below)] == ROOT
                    and tree_part(names) in possible(marker))
        verdict = "incomplete" if end != 0 else "right" if is_right else "wrong"
        verdicts.update(["all", verdict] + ([] if agrees else ["disagreements"]))
        if verdict != "right":
            faults.append(f"{verdict} ({end}) in {marker} at {stack[0][0]:#x}: {names[::-1][:6]}")
        # The peer is only asked for the managed frames.
        seen = managed(label(name) for name in perf_map.names(parse_stack(frame_pointers)))
        verdicts["frame pointers"] += seen in {managed(chain) for chain in possible(marker)}
    return verdicts, faults
