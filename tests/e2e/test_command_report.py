"""`report`'s summary, its reading of pprof, and its conversions. test_report_queries.py has the rest."""

import gzip
import json
import os
import re

import jsonschema
import pytest

from commands import SPIN, binary, everywhere, jitunwind, message, on, output, write_pprof
from support import BUILD, HOST, check, command, only_if_thorough, pprof, read_folded, run

SECOND = 10**9
SHOP = {
    ("main", "Shop!Cart.Total", "Shop!Tax.Rate"): [4 * SECOND],
    ("main", "Shop!Cart.Total"): [SECOND],
    ("main", "Shop!Cart.Total", "memcpy"): [SECOND],
    ("main", "Shop!Order.Send", "Shop!Order.Send", "Shop!Tax.Rate"): [3 * SECOND],
    ("[incomplete: No rule]", "memcpy"): [SECOND],
}
HOSTILE = ["</script><script>document.title='Owned'</script>", "<img src=x onerror=\"document.title='Owned'\">",
           "<!--<Script>", 'Quote"\\ \u2028 Größe 😀', "Esc\033[2J\nline;two", "Bad\udcff"]
GO_PROGRAM = """package main
import ("os"; "runtime"; "runtime/pprof")
var kept [][]byte
func leaf(size int) { kept = append(kept, make([]byte, size)) }
func branch(depth int) { leaf(64 * depth); if depth > 1 { branch(depth - 1) } }
func main() {
    runtime.MemProfileRate = 1
    for i := 0; i < 100; i++ { branch(10) }
    runtime.GC()
    file, _ := os.Create("heap.pb.gz")
    pprof.WriteHeapProfile(file)
}
"""


def valid(name):
    return name.encode(errors="surrogateescape").decode(errors="replace")


def convert(tmp_path, stacks, name, arch=HOST, **options):
    output("report", write_pprof(tmp_path / "in.pb.gz", stacks, **options), "-o", tmp_path / name, arch=arch)
    return tmp_path / name


@everywhere
@pytest.mark.parametrize("name", ["shop.pb.gz", "shop.pb"])
def test_report_prints_the_top_methods(tmp_path, arch, name):
    lines = output("report", write_pprof(tmp_path / name, SHOP), "-n", 5, arch=arch).splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "cpu: 10.00 s", "SELF TOTAL METHOD",
        "7.00 s 70.0% 7.00 s 70.0% Shop!Tax.Rate",
        "2.00 s 20.0% 2.00 s 20.0% memcpy",
        "1.00 s 10.0% 6.00 s 60.0% Shop!Cart.Total",
        "0 0.0% 9.00 s 90.0% main",
        "0 0.0% 3.00 s 30.0% Shop!Order.Send",
        "Complete stacks: 90.0%"]


def top_by_pprof(path, value):
    text = pprof("-top", f"-sample_index={value}", "-nodefraction=0", "-symbolize=none", path, cwd=path.parent).stdout
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*?)(?: \(\S*inline\))?$", text, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def test_another_profilers_file_reads_as_it_does_in_pprof(tmp_path):
    """Go's heap profile has four sample types, inlined calls and numeric labels."""
    (tmp_path / "heap.go").write_text(GO_PROGRAM)
    check("go", "run", "heap.go", cwd=tmp_path, env={**os.environ, "GOCACHE": str(BUILD / "go-cache")})
    path = tmp_path / "heap.pb.gz"
    text = output("report", "--value", "alloc_objects", "-n", 100000, path)
    ours = {name: (int(own), int(total))
            for own, total, name in re.findall(r"^ *(\d+) +\S+% +(\d+) +\S+% +(.*)$", text, re.M)}
    assert ours == top_by_pprof(path, "alloc_objects") and ours["main.leaf"][0] >= 1000
    assert "Complete" not in text
    output("report", path, "-v", "alloc_objects", "-o", tmp_path / "again.pb.gz")
    assert top_by_pprof(tmp_path / "again.pb.gz", "alloc_objects") == ours


def test_the_default_sample_type_is_the_files_or_the_last(tmp_path):
    types = [("requests", "count"), ("space", "bytes")]
    for extra, first_line in [([], "space: 3.00 MiB"), ([(14, 2)], "requests: 5 count")]:
        path = write_pprof(tmp_path / "a.pb", {("A",): [5, 3 << 20]}, types, extra)
        assert output("report", path).splitlines()[0] == first_line
    assert 'no sample type "cpu", only requests, space' in jitunwind("report", "-v", "cpu", path).stderr


def test_an_empty_sample_type_is_not_the_default(tmp_path):
    path = write_pprof(tmp_path / "a.pb", {("A",): [3 * SECOND, 0]}, [("cpu", "nanoseconds"), ("lock", "nanoseconds")])
    assert output("report", path).splitlines()[0] == "cpu: 3.00 s"


def test_names_stay_text_on_a_terminal(tmp_path):
    text = output("report", write_pprof(tmp_path / "a.pb", {(name,): [1] for name in HOSTILE}))
    assert "Esc?[2J?line;two" in text and text.count("\n") == 2 + len(HOSTILE)


@pytest.mark.parametrize("damage, cause", [
    (lambda good: b"", "it is empty"),
    (lambda good: b"<!doctype html>\n", "not a pprof, gperftools or folded profile"),
    (lambda good: gzip.compress(good)[:-9], "cut short"),
    (lambda good: good[:-3], "not a pprof"),
    (lambda good: good + message((2, message((1, 999), (2, 1)))), "a location that it does not have"),
    (lambda good: good + message((2, message((1, 3)))), "one value for each type"),
    (lambda good: good + message((2, message((1, 3), (2, -1)))), "negative values"),
    (lambda good: good + message((2, message((1, 3), (2, 2**63 - 1)))), "overflows"),
    (lambda good: good + message((5, message((1, 3), (2, 999)))), "a string that it does not have"),
    (lambda good: good + message((4, message((1, 2), (4, message((1, 999)))))), "a function that it does not have"),
])
def test_a_bad_file_gets_its_cause(tmp_path, damage, cause):
    path = write_pprof(tmp_path / "bad.pb", SHOP)
    path.write_bytes(damage(path.read_bytes()))
    result = jitunwind("report", path, "-o", tmp_path / "out.html")
    assert result.returncode == 1 and cause in result.stderr
    assert os.listdir(tmp_path) == ["bad.pb"]


def test_folded(tmp_path):
    assert read_folded(convert(tmp_path, SHOP, "out.folded")) == {stack: value for stack, (value,) in SHOP.items()}


def read_speedscope(text):
    document = json.loads(text)
    jsonschema.validate(document, json.loads((BUILD / "speedscope/file-format-schema.json").read_text()))
    (profile,) = document["profiles"]
    assert profile["endValue"] == sum(profile["weights"])
    names = [frame["name"] for frame in document["shared"]["frames"]]
    return profile["unit"], {tuple(names[frame] for frame in stack): weight
                             for stack, weight in zip(profile["samples"], profile["weights"], strict=True)}


@everywhere
@pytest.mark.parametrize("unit, known", [("nanoseconds", "nanoseconds"), ("bytes", "bytes"), ("count", "none")])
def test_speedscope_passes_its_schema(tmp_path, arch, unit, known):
    stacks = {**SHOP, tuple(HOSTILE): [5]}
    path = convert(tmp_path, stacks, "out.speedscope.json", arch, types=[("thing", unit)])
    assert read_speedscope(path.read_text()) == (
        known, {tuple(map(valid, stack)): value for stack, (value,) in stacks.items()})


@everywhere
def test_the_agent_writes_speedscope_too(tmp_path, arch):
    path = tmp_path / "cpu.speedscope.json"
    result = run(command("scenarios", arch, 10, ["spin", 300], {"JITUNWIND_OUTPUT": path}))
    assert (result.returncode, result.stderr) == (3, "")
    unit, stacks = read_speedscope(path.read_text())
    assert unit == "nanoseconds" and any(SPIN in stack for stack in stacks)


def report_within(megabytes, path, arch=HOST):
    """An emulator's own memory would count, so ARM64 has a real kernel."""
    return run(on(arch, "--system", "sh", "-c", f'ulimit -v {megabytes << 10} && exec "$@" 2>&1', "sh", binary(arch),
                  "report", path))


@everywhere
def test_memory_follows_the_distinct_stacks(tmp_path, arch):
    only_if_thorough(arch)
    sample = message((2, message((1, 3), (2, 1))))
    path = write_pprof(tmp_path / "many.pb", {("main",): [1]}, types=[("samples", "count")])
    path.write_bytes(gzip.compress(path.read_bytes() + sample * 3_999_999, 1))
    result = report_within(48, path, arch)
    assert result.returncode == 0 and re.search(r"4,?000,?000", result.stdout), result.stdout


def test_a_lack_of_memory_or_a_huge_record_is_called_that(tmp_path):
    names = [(6, bytes(1 << 20))] * 100
    assert "out of memory" in report_within(48, write_pprof(tmp_path / "names.pb.gz", SHOP, extra=names)).stdout
    huge = write_pprof(tmp_path / "huge.pb.gz", SHOP, extra=[(6, bytes(50 << 20))])
    assert "4 MiB a record" in report_within(48, huge).stdout
