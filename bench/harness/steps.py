"""Reads the observer's records, and groups the steps by their position in a function and by kind of code.

A step's position, such as the prologue, comes from what each instruction was seen to do to SP and FP. Its kind comes
from the memory map and the runtime's perf map. jitunwind is asked only where a funclet or a thunk starts.
"""

from __future__ import annotations

import bisect
import itertools
import re
import struct
from dataclasses import dataclass
from pathlib import Path

WENT_ON, CALLED, RETURNED, RESTORED_CONTEXT = range(4)
RECORD = struct.Struct("<5QIHBB16s")  # struct record, in bench/accuracy/records.h
VERDICTS = {ord("r"): "right", ord("i"): "incomplete", ord("w"): "wrong", ord("c"): "crashed"}
SOURCES = ["none", "xdata", "unwind info", "eh_frame", "analysis", "signal frame", "frame pointer"]
LONGEST_GAP = 24  # instructions between two that build a frame, or two that take it down
FRAME_RECORD, LARGEST_SMALL_FRAME = 16, 512
TIERS = {"QuickJitted": "Tier 0", "Instrumented": "Tier 0", "InstrumentedTier": "Tier 0",
         "OptimizedTier1": "Tier 1", "OptimizedTier1OSR": "OSR"}


@dataclass
class Step:
    pc: int
    sp: int
    fp: int
    entry_sp: int
    function: int
    depth: int
    scenario: int
    arrival: int
    source: int
    verdicts: bytes
    position: str = ""
    kind: str = ""
    frame_type: int = 0  # in the prologue of an ARM64 method, RyuJIT's number for its layout


class Ranges:
    def __init__(self, rows: list[tuple[int, int, str]]) -> None:
        self.rows = sorted(set(rows))
        self.starts = [row[0] for row in self.rows]

    def find(self, address: int) -> tuple[int, str]:
        """Returns the start and name of the range that contains an address, or (0, "")."""
        start, end, name = self.rows[bisect.bisect_right(self.starts, address) - 1] if self.rows else (0, 0, "")
        return (start, name) if start <= address < end else (0, "")


class Code:
    def __init__(self, maps: list[str], perf_map: str) -> None:
        files = [line.replace("-", " ", 1).split(maxsplit=6) for line in maps if "doublemapper" not in line]
        self.files = Ranges([(int(row[0], 16), int(row[1], 16), f"{int(row[3], 16)} {row[6]}")
                             for row in files if len(row) > 6])
        self.methods = Ranges([(int(start, 16), int(start, 16) + int(size, 16), name) for start, size, name
                               in re.findall(r"^((?:0x)?[\dA-Fa-f]+) ([\dA-Fa-f]+) (.*::.*)$", perf_map, re.M)
                               if not name.startswith("stub")])

    def locate(self, address: int) -> tuple[Path, int] | None:
        """Returns the file from which an address is mapped, and the offset in that file."""
        start, file = self.files.find(address)
        offset, _, path = file.partition(" ")
        return (Path(path), address - start + int(offset)) if file else None

    def describe(self, address: int, function: int) -> tuple[str, str]:
        """Returns the kind of code at an address, and a name for its location."""
        if found := self.locate(address):
            name, kind = found[0].name, "native"
            if name.endswith(".dll"):
                kind = "stub" if not function else "composite" if ".r2r." in name else "ReadyToRun"
            return kind, f"{name}+{found[1]:#x}"
        start, name = self.methods.find(address)
        if not name:
            return "stub", f"stub+{address % (1 << 16):#x}"
        tier = re.search(r"\[(\w+)\]$", name)
        kind = ("funclet" if function > start else "IL stub" if "IL_STUB" in name
                else "dynamic" if "dynamicClass" in name else TIERS.get(tier[1] if tier else "", "optimised"))
        return kind, f"{name}+{address - start:#x}"


def activations(steps: list[Step]) -> list[list[tuple[Step, Step]]]:
    """Splits the steps into runs that stay in one frame. Each step is paired with the one after it."""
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
    """Marks a prologue's steps with RyuJIT's ARM64 frame type.

    Types 1 to 3 keep the frame record below the locals, and types 4 and 5 above them.
    """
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


def read_steps(folder: Path) -> list[Step]:
    records = RECORD.iter_unpack((folder / "steps").read_bytes())
    return [Step(*record) for record in itertools.takewhile(lambda record: record[0], records)]


def sort_managed_steps(steps: list[Step], code: Code) -> None:
    for run in activations(steps):
        mark_positions(run)
        mark_frame_type(run)
    kinds: dict[int, str] = {}
    for step in steps:
        if step.pc not in kinds:
            kinds[step.pc] = code.describe(step.pc, step.function)[0]
        step.kind = kinds[step.pc]
        if step.kind in ("native", "stub"):
            step.position = step.kind
        if step.kind in ("native", "stub", "funclet", "OSR"):
            step.frame_type = 0
