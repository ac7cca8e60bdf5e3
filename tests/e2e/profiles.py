"""Reading pprof with the code that protoc makes from pprof's own schema, and running the `totals` program."""

import gzip
import importlib
import sys
from dataclasses import dataclass

from support import BUILD, HOST, command, run

sys.path.append(str(BUILD / "generated/python"))
profile_pb2 = importlib.import_module("profile_pb2")


@dataclass
class Sample:
    stack: tuple  # names, from the root
    labels: dict
    values: dict


def parse(data):
    return profile_pb2.Profile.FromString(gzip.decompress(data))


def samples_of(profile):
    strings = list(profile.string_table)
    functions = {function.id: strings[function.name] for function in profile.function}
    names = {location.id: [functions[line.function_id] for line in location.line] for location in profile.location}
    types = [strings[kind.type] for kind in profile.sample_type]
    return [Sample(tuple(name for number in sample.location_id for name in names[number])[::-1],
                   {strings[label.key]: strings[label.str] for label in sample.label if label.str},
                   dict(zip(types, sample.value))) for sample in profile.sample]


def read(path):
    return samples_of(parse(path.read_bytes()))


def under(samples, method):
    return [sample for sample in samples if f"Totals!{method}" in sample.stack]


def total(samples, value):
    return sum(sample.values[value] for sample in samples)


def totals_command(target, arguments, version=10, real_kernel=False, **settings):
    """Proxies are off, so that nothing leaves this machine."""
    settings = {"JITUNWIND_HZ": None, "DOTNET_EnableWriteXorExecute": int(target.startswith(HOST)), **settings}
    tool, _, *rest = command("totals", target.removesuffix("-gnu"), version, arguments, settings)
    unset = [f"--unset={case(name + '_proxy')}" for name in ("http", "https", "all", "no") for case in (str, str.upper)]
    return ["env", *unset, tool, target, *["--system"] * real_kernel, *rest]


def totals(folder, target, *arguments, **options):
    """What the program says that it did, and the agent's lines."""
    result = run(totals_command(target, arguments, **options), cwd=folder)
    lines = (result.stdout + result.stderr).splitlines()
    assert result.returncode == 3, lines
    return (dict(line.split(" ", 1) for line in lines if not line.startswith("jitunwind: ")),
            [line for line in lines if line.startswith("jitunwind: ")])
