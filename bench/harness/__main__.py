"""Compares stack unwinders. docs/benchmark.md has the method."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import accuracy, compare, elf, misses, parts, provenance, report, workloads
from .launch import Workload
from .places import (ARCHITECTURES, BUILD, HOST, ROOT, Refusal, bench, contestants, is_musl, machine, target, unwinder)

MOST_STEPS, MOST_CONTESTANTS = 20_000_000, 16


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def count(text: str) -> int:
    if not text.isdecimal() or int(text) > MOST_STEPS:
        raise argparse.ArgumentTypeError(f"\"{text}\" is not a whole number up to {MOST_STEPS}")
    return int(text)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    stepping = commands.add_parser("accuracy", help="step through code, and judge each unwinder at every instruction")
    stepping.add_argument("--arch", choices=[arch + libc for libc in ("", "-musl") for arch in ("aarch64", "x86_64")],
                          help="the default is the program's, or else this machine's")
    stepping.add_argument("--unwinders", type=names, action="extend", metavar="A,B",
                          help=f"any of {', '.join(contestants(HOST))}; the default is all")
    stepping.add_argument("--workloads", type=names, action="extend", metavar="A,B",
                          help="by name, or the groups own, corpus, generated, dotnet, analysis and all; "
                               "the default is own")
    stepping.add_argument("--steps", type=count, metavar="N", help="the most for each program or scenario")
    stepping.add_argument("--misses", type=count, default=0, metavar="N", help="show this many for each unwinder")
    stepping.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    stepping.add_argument("program", nargs="*", metavar="-- PROGRAM ARGUMENT",
                          help="a dynamically linked executable, to step from main")
    comparing = commands.add_parser("compare", help="show what changed between two results")
    comparing.add_argument("old", type=Path, metavar="OLD.json")
    comparing.add_argument("new", type=Path, metavar="NEW.json")
    measuring = commands.add_parser("parts", help="what `make bench` runs, once it has built everything")
    measuring.add_argument("parts", nargs="*", choices=[*parts.PARTS, "all", "publish"], default="all")
    # argparse would drop a "--" among the program's own arguments.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:end])
    options.program = getattr(options, "program", []) + arguments[end + 1:]
    return options


def choose_work(options: argparse.Namespace) -> tuple[str, list[Workload]]:
    arch, chosen = options.arch or HOST, []
    if options.program:
        name = options.program[0]
        program = Path(name if "/" in name or os.path.exists(name) else shutil.which(name) or name).absolute()
        arch = elf.target_of(program)
        if options.arch and options.arch not in (arch, machine(arch)):
            raise Refusal(f"{name} is for {arch}, but --arch says {options.arch}.")
        chosen = [workloads.of_user([str(program), *options.program[1:]])]
    if machine(arch) not in ARCHITECTURES:
        raise Refusal(f"{arch} code cannot run on this machine.")
    return arch, chosen + workloads.choose(arch, options.workloads or ([] if chosen else ["own"]))


def choose_contestants(arch: str, wanted: list[str]) -> tuple[list[str], list[str]]:
    """Returns the contestants that can be built for the target, and notes about those that cannot."""
    known = contestants(machine(arch))
    for name in wanted:
        if name not in known:
            raise Refusal(f"there is no unwinder called \"{name}\". There are: {', '.join(known)}.")
    wanted = list(dict.fromkeys(wanted or known))
    built = [name for name in wanted if name in contestants(arch)
             and make(arch, [str(unwinder(arch, name).relative_to(ROOT))])]
    if not 0 < len(built) <= MOST_CONTESTANTS:
        raise Refusal(f"{len(built)} of the unwinders can be built for {arch}, "
                      f"and a run takes 1 to {MOST_CONTESTANTS}.")
    left_out = ", ".join(name for name in wanted if name not in built)
    return built, [f"Left out, as they cannot be built for {target(arch)}: {left_out}."] * bool(left_out)


def make(arch: str, goals: list[str]) -> bool:
    command = ["make", "-s", f"-j{os.cpu_count()}", f"TARGET={target(arch)}", *dict.fromkeys(goals)]
    return subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False).returncode == 0


def build(arch: str, chosen: list[Workload]) -> None:
    goals = [str((bench(arch) / "libpreload.so").relative_to(ROOT)), *(goal for one in chosen for goal in one.goals)]
    goals += [str(BUILD / "arm64-root/.ready")] * (machine(arch) != HOST)
    goals += [f"build/{arch}/musl/ld-musl-{machine(arch)}.so.1"] * is_musl(arch)
    print(f"Building for {target(arch)}. The first time, this takes a few minutes.", file=sys.stderr)
    if not make(arch, goals):
        raise Refusal("the build failed.")


def step(options: argparse.Namespace) -> None:
    arch, chosen = choose_work(options)
    if options.steps == 0:
        raise Refusal("--steps must be at least 1.")
    if options.json and not os.access(options.json.parent, os.W_OK):
        raise Refusal(f"cannot write {options.json}: its folder is missing or read-only.")
    build(arch, chosen)
    built, notes = choose_contestants(arch, options.unwinders or [])
    measured = accuracy.measure(accuracy.Plan(arch, built, options.steps or 0, options.misses), chosen)
    measured["notes"] += notes
    results = {"measured with": provenance.describe([arch]), "accuracy": {arch: measured}}
    print("".join(f"{misses.text(miss)}\n" for miss in measured["misses"]) + report.markdown(results), end="")
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")


def main() -> None:
    options = parse(sys.argv[1:])
    try:
        if options.command == "accuracy":
            step(options)
        elif options.command == "compare":
            print(compare.markdown(options.old, options.new), end="")
        else:
            parts.run(options.parts)
    except (Refusal, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"bench/run: {error}")


if __name__ == "__main__":
    main()
