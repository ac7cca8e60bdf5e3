"""Reports the steps at which a contestant was not right, with the instruction, the true stack and its own."""

from __future__ import annotations

import functools
import itertools
import re
import tempfile
from typing import Any

from . import elf
from .places import machine, output_of, tool
from .steps import VERDICTS, Code, Step

SHOWN_BEFORE_MISS = 4
Miss = dict[str, Any]


@functools.cache
def disassemble(arch: str, code: bytes) -> str:
    with tempfile.NamedTemporaryFile() as file:
        file.write(code)
        file.flush()
        listing = output_of([tool(arch, "objdump"), "-D", "--no-show-raw-insn", "-b", "binary", "-m",
                             "aarch64" if machine(arch) == "aarch64" else "i386:x86-64", file.name])
    return " ".join(re.findall(r"^ *0:\t(.*)$", listing, re.M)[0].split())


def name_of(code: Code, address: int) -> str:
    found = code.locate(address)
    if found:
        return elf.describe(*found)
    return code.describe(address, 0)[1] if code.methods.find(address)[1] else f"{address:#x}"


def read(arch: str, lines: list[str], steps: list[Step], names: list[str], code: Code, most: int) -> list[Miss]:
    """Parses the lines that records.c logs. Returns up to `most` misses for each contestant, wrong stacks first."""
    found: dict[int, list[tuple[str, str]]] = {number: [] for number in range(len(names))}
    for line in lines:
        step, contestant = map(int, line.split()[:2])
        verdict = VERDICTS[steps[step].verdicts[contestant]] if step < len(steps) else "right"
        if verdict != "right":  # a step in a context switch may have been judged right after it was logged
            found[contestant].append((verdict, line))
    misses = []
    for contestant, own in found.items():
        for verdict, line in sorted(own, key=lambda miss: miss[0] == "incomplete")[:most]:
            head, given = line.split("/")
            number, _, frame, is_complete, instruction, *truth = head.split()
            misses.append({"unwinder": names[contestant], "verdict": verdict, "step": int(number),
                           "instruction": disassemble(arch, bytes.fromhex(instruction)), "right frames": int(frame),
                           "called complete": is_complete == "1",
                           "true": [name_of(code, int(pc, 16)) for pc in truth],
                           "given": [name_of(code, int(pc, 16)) for pc in given.split()]})
    return misses


def text(miss: Miss) -> str:
    """Formats the two stacks side by side, innermost frame first, and marks the first difference."""
    claim = ", and called complete" if miss["called complete"] else ""
    lines = [f"{miss['unwinder']}: {miss['verdict']}{claim} at step {miss['step']:,} of {miss['workload']}: "
             f"{miss['instruction']}"]
    parting = miss["right frames"]
    rows = [(number, true, given) for number, (true, given)
            in enumerate(itertools.zip_longest(miss["true"], miss["given"], fillvalue=""))
            if number == 0 or number >= parting - SHOWN_BEFORE_MISS]
    width = max(len(true) for _, true, _ in rows)
    lines.append(f"         {'true':{width}}  given")
    lines += [f"  {'>' if number == parting else ' '} {number:4} {true:{width}}  {given}".rstrip()
              for number, true, given in rows]
    return "\n".join(lines) + "\n"
