"""Lists every workload by name: our own C and .NET programs, the corpus, generated C, and a user's program."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from . import corpus, generated
from .launch import JIT, NATIVE, PROGRAM, STRIPPED, Launch, Workload, from_main
from .places import HOST, ROOT, Refusal, agent_settings, app, bench, is_musl, machine

STEPS, MANAGED_STEPS, EMULATED_MANAGED_STEPS, PROGRAM_STEPS = 60000, 15000, 4000, 50000

# For each tier: how many times a scenario runs before it is stepped, and the runtime's environment variables.
TIERS = {
    "first": (3, {"DOTNET_TC_CallCountingDelayMs": "0", "DOTNET_OSR_HitLimit": "1",
                  "DOTNET_TC_OnStackReplacement_InitialCounter": "2"}),
    "hot": (106, {"DOTNET_TC_CallCountingDelayMs": "0"}),
    "off": (3, {"DOTNET_TieredCompilation": "0"}),
}
TIERS["signed"] = (3, {**TIERS["first"][1], "DOTNET_JitPacEnabled": "1"})  # .NET 11 can sign return addresses
MANAGED = [("stepped", "first"), ("stepped", "hot"), ("composite", "off")]


def launch_own(arguments: list[str], arch: str, _: Path) -> Launch:
    """Starts bench/accuracy/native.c. An argument that is not an option is a glob pattern for libraries."""
    return Launch([str(bench(arch) / "native"), *(
        word for one in arguments for word in ([one] if one[0] == "-" else sorted(map(str, bench(arch).glob(one)))))])


def own(name: str, suite: str, *arguments: str) -> Workload:
    return Workload(name, "own", suite, partial(launch_own, list(arguments)), STEPS, ("native-workloads",))


def managed(arch: str, name: str, version: int, tiers: str, analysis_alone: bool = False) -> Workload:
    def launch(_: str, folder: Path) -> Launch:
        warm_ups, settings = TIERS[tiers]
        return Launch([str(app(name, arch, version) / "stepped"), str(warm_ups)], {
            **agent_settings(arch, bench(arch)), "JITUNWIND_PROFILES": "none", "DOTNET_GCgen0size": "4000000",
            "JITUNWIND_RULES": "analysis" if analysis_alone else "runtime", "DOTNET_PerfMapEnabled": "3",
            "DOTNET_PerfMapJitDumpPath": str(folder), **settings,
        }, "max,pauth-impdef=on" if tiers == "signed" else "neoverse-n1")

    files = [bench(arch) / "libobserver.so", app(name, arch, version) / ".ready"]
    return Workload(f"{name}-{version}-{tiers}" + "-analysis" * analysis_alone,
                    "analysis" if analysis_alone else "dotnet", JIT, launch,
                    MANAGED_STEPS if machine(arch) == HOST else EMULATED_MANAGED_STEPS,
                    ("agent", *(str(file.relative_to(ROOT)) for file in files)))


def of_user(program: list[str]) -> Workload:
    def launch(arch: str, _: Path) -> Launch:
        started = from_main(arch, program)
        if os.environ.get("LD_PRELOAD"):
            started.settings["LD_PRELOAD"] += ":" + os.environ["LD_PRELOAD"]
        return started

    return Workload(Path(program[0]).name, "program", PROGRAM, launch, PROGRAM_STEPS)


def every(arch: str) -> list[Workload]:
    with_cfi = STRIPPED if is_musl(arch) else NATIVE
    both = [own("shapes", with_cfi, "shapes/*-cfi.so"), own("shapes-stripped", STRIPPED, "shapes/*-bare.so"),
            own("libc", with_cfi, "--libc", "shapes/gcc-frameless-bare.so"), own("jit", JIT, "--jit"),
            *corpus.workloads(arch), *generated.workloads(arch)]
    if is_musl(arch):
        return [*both, managed(arch, "stepped", 10, "first")]
    return [*both, own("throw", NATIVE, "throws.so"),
            *(managed(arch, name, version, tiers) for version in (8, 10) for name, tiers in MANAGED),
            *(managed(arch, name, version, tiers, True) for version, (name, tiers) in zip((10, 8, 10), MANAGED))]


def choose(arch: str, names: list[str]) -> list[Workload]:
    """Returns the workloads that the names select. Each name is a workload, a group or "all"."""
    known = every(arch)
    groups = ["all", *dict.fromkeys(workload.group for workload in known)]
    for name in names:
        if name not in groups and all(name != workload.name for workload in known):
            raise Refusal(f"there is no workload called \"{name}\" for {arch}.\nThe groups are: {', '.join(groups)}.\n"
                          f"The workloads are: {', '.join(workload.name for workload in known)}.")
    return [workload for workload in known if {workload.name, workload.group, "all"} & set(names)]
