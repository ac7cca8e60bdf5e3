"""Reading the observer's records, and sorting steps by position and by kind of code.

Positions come from what each instruction was seen to do to SP and FP, and kinds from the memory
map and the runtime's perf map. jitunwind is asked only where a funclet or a thunk starts.
"""

from __future__ import annotations

import bisect
import re
from dataclasses import dataclass
from pathlib import Path

WENT_ON, CALLED, RETURNED, RESTORED_CONTEXT = range(4)
LONGEST_GAP = 24  # instructions between two that build a frame, or two that take it down
LONGEST_RESTORE = 5
FRAME_RECORD, LARGEST_SMALL_FRAME = 16, 512
TIERS = {"QuickJitted": "Tier 0", "Instrumented": "Tier 0", "InstrumentedTier": "Tier 0",
         "OptimizedTier1": "Tier 1", "OptimizedTier1OSR": "OSR"}


@dataclass
class Step:
    pc: int
    sp: int
    fp: int
    entry_sp: int
    culprit: int
    function: int
    scenario: int
    depth: int
    arrival: int
    verdicts: str
    source: str
    position: str = ""
    kind: str = ""
    frame_type: int = 0  # in the prologue of an ARM64 method, RyuJIT's number for its layout
    place: str = ""  # the same instruction has the same place in every run
    is_ambiguous: bool = False


class Ranges:
    def __init__(self, rows: list[tuple[int, int, str]]) -> None:
        self.rows = sorted(rows)
        self.starts = [row[0] for row in self.rows]

    def find(self, address: int) -> tuple[int, str]:
        """The start and name of the range that holds an address, or (0, "")."""
        start, end, name = self.rows[bisect.bisect_right(self.starts, address) - 1] if self.rows else (0, 0, "")
        return (start, name) if start <= address < end else (0, "")


class Code:
    def __init__(self, maps: list[str], perf_map: str) -> None:
        files = [line.replace("-", " ", 1).split() for line in maps if "doublemapper" not in line]
        self.files = Ranges([(int(row[0], 16), int(row[1], 16), f"{Path(row[6]).name} {int(row[3], 16)}")
                             for row in files if len(row) > 6])
        self.methods = Ranges([(int(start, 16), int(start, 16) + int(size, 16), name) for start, size, name
                               in re.findall(r"^((?:0x)?[\dA-Fa-f]+) ([\dA-Fa-f]+) (.*::.*)$", perf_map, re.M)
                               if not name.startswith("stub")])

    def describe(self, address: int, function: int) -> tuple[str, str]:
        """The kind of code at an address, and its place."""
        start, file = self.files.find(address)
        if file:
            name, offset = file.split(" ")
            kind = "native"
            if name.endswith(".dll"):
                kind = "stub" if not function else "composite" if ".r2r." in name else "ReadyToRun"
            return kind, f"{name}+{address - start + int(offset):#x}"
        start, name = self.methods.find(address)
        if not name:
            return "stub", f"stub+{address % (1 << 16):#x}"
        tier = re.search(r"\[(\w+)\]$", name)
        kind = ("funclet" if function > start else "IL stub" if "IL_STUB" in name
                else "dynamic" if "dynamicClass" in name else TIERS.get(tier[1] if tier else "", "optimised"))
        return kind, f"{name}+{address - start:#x}"


def activations(steps: list[Step]) -> list[list[tuple[Step, Step]]]:
    """Runs of one frame's instructions with no call between, each with the step after it."""
    runs: list[list[tuple[Step, Step]]] = [[]]
    for step, after in zip(steps, steps[1:] + steps[-1:]):
        runs[-1].append((step, after))
        if after.arrival != WENT_ON or after.scenario != step.scenario:
            runs.append([])
    return runs


def mark_positions(run: list[tuple[Step, Step]]) -> None:
    marks: dict[str, list[int]] = {"prologue": [], "epilogue": []}
    for index, (step, after) in enumerate(run):
        step.position = "leaf" if step.sp == step.entry_sp else "body"
        if after.arrival == WENT_ON and after.fp != step.fp and step.sp <= after.fp < step.entry_sp:
            marks["prologue"].append(index)
        elif after.arrival == WENT_ON and after.sp != step.sp:
            marks["prologue" if after.sp < step.sp else "epilogue"].append(index)
        elif after.arrival == RETURNED and marks["epilogue"]:
            marks["epilogue"].append(index)
    for position, indexes in marks.items():
        for first, last in zip(indexes, indexes[1:] + indexes[-1:]):
            for step, _ in run[first:last if last - first <= LONGEST_GAP else first] + [run[first]]:
                step.position = position


def mark_frame_type(run: list[tuple[Step, Step]]) -> None:
    """Types 1 to 3 keep the frame record at the bottom of the locals, and 4 and 5 at the top."""
    prologue = [(step, after) for step, after in run if step.position == "prologue"]
    if not prologue or prologue[0][0].sp != prologue[0][0].entry_sp:
        return
    built = prologue[-1][1]
    size = built.entry_sp - built.sp
    if not built.sp <= built.fp < built.entry_sp:
        return
    is_at_top = built.entry_sp - built.fp == FRAME_RECORD < size
    if size > LARGEST_SMALL_FRAME:
        frame_type = 5 if is_at_top else 3
    else:
        frame_type = 4 if is_at_top else 1 if built.fp == built.sp else 2
    for step, _ in prologue:
        step.frame_type = frame_type


def mark_ambiguous(run: list[tuple[Step, Step]]) -> None:
    """The end of a context restore, once SP or FP is the target's."""
    if run and run[-1][1].arrival == RESTORED_CONTEXT:
        target = run[-1][1]
        for step, _ in run[-LONGEST_RESTORE:]:
            step.is_ambiguous = step.sp > step.entry_sp or step.fp == target.fp != run[0][0].fp


def read_steps(records: Path, perf_map: str) -> tuple[list[str], list[Step], Code]:
    """The contestants' names, the steps, and the code that they were in."""
    lines: dict[str, list[str]] = {"unwinder": [], "map": [], "step": []}
    for line in records.read_text().splitlines():
        word, rest = line.split(" ", 1)
        lines[word].append(rest)
    code = Code(lines["map"], perf_map)
    steps = []
    for line in lines["step"]:
        *numbers, verdicts, source = line.split(" ", 10)
        pc, sp, fp, entry_sp, culprit, function, scenario, depth, arrival = (int(n, 16) for n in numbers)
        steps.append(Step(pc, sp, fp, entry_sp, culprit, function, scenario, depth, arrival, verdicts, source))
    for run in activations(steps):
        mark_positions(run)
        mark_frame_type(run)
        mark_ambiguous(run)
    known: dict[int, tuple[str, str]] = {}
    for step in steps:
        if step.pc not in known:
            known[step.pc] = code.describe(step.pc, step.function)
        step.kind, step.place = known[step.pc]
        if step.kind in ("native", "stub"):
            step.position = step.kind
        if step.kind in ("native", "stub", "funclet", "OSR"):
            step.frame_type = 0
    return lines["unwinder"], steps, code
