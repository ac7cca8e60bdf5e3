"""What each format keeps of a profile whose lines, labels and times are known."""

import gzip
import json
import re
import shutil

import pytest

from commands import everywhere, message, output
from profiles import parse, profile_pb2
from support import check, only_in_a_thorough_run, pprof
from viewers import firefox, firefox_markers, firefox_self, firefox_threads, rows, speedscope

MILLISECOND = 10 ** 6
OUR_PAUSE_FIELD = 1000


def write(path, samples, types=(("cpu", "nanoseconds"),), pauses=()):
    """A sample is a stack from the root, its values and its labels. An item of a stack is a name, or a location: a
    tuple of (name, file, line), innermost first. A label's value is text, or a number and a unit."""
    profile = profile_pb2.Profile(time_nanos=1_700_000_000 * 10 ** 9, duration_nanos=10 * 10 ** 9)
    strings, functions, locations = {"": 0}, {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def location(item):
        if item not in locations:
            added = profile.location.add(id=len(locations) + 1)
            locations[item] = added.id
            for name, file, line in [(item, "", 0)] if isinstance(item, str) else item:
                added.line.add(function_id=functions.setdefault((name, file), len(functions) + 1), line=line)
        return locations[item]

    for name, unit in types:
        profile.sample_type.add(type=string(name), unit=string(unit))
    for stack, values, labels in samples:
        sample = profile.sample.add(location_id=[location(item) for item in reversed(stack)], value=values)
        for name, value in labels.items():
            sample.label.add(key=string(name), **({"str": string(value)} if isinstance(value, str)
                                                  else {"num": value[0], "num_unit": string(value[1])}))
    for (name, file), number in functions.items():
        profile.function.add(id=number, name=string(name), filename=string(file))
    profile.string_table.extend(strings)
    ours = [(OUR_PAUSE_FIELD, message((1, start), (2, length), (3, length), (4, 1), (5, 7)))
            for start, length in pauses]
    path.write_bytes(profile.SerializeToString() + message(*ours))
    return path


def convert(source, name, **options):
    output("report", source, "-o", source.parent / name, **options)
    return source.parent / name


def at(milliseconds, thread, **labels):
    return {"time": (milliseconds * 1000, "microseconds"), "pid": "7", "process_name": "shop",
            "thread_id": {"main": "7", "worker": "8"}[thread], "thread_name": thread, **labels}


MAIN = (("Main", "shop.cs", 2),)
PRICE = (("Price", "shop.cs", 6), ("Total", "shop.cs", 4))
TOTAL = (("Total", "shop.cs", 5),)
# These are not in time order.
SHOP = [((MAIN, TOTAL), [10 * MILLISECOND], at(3000, "main")),
        ((MAIN, PRICE), [20 * MILLISECOND], at(1000, "main", route="/cart")),
        (("Run", "Send"), [10 * MILLISECOND], at(2000, "worker")),
        ((MAIN, PRICE), [30 * MILLISECOND], at(5000, "main")),
        ((MAIN, PRICE), [10 * MILLISECOND], at(1010, "main", route="/cart"))]


def contents(profile):
    """Each sample with all that pprof's schema says of it, apart from the numbering."""
    strings = profile.string_table
    functions = {entry.id: (strings[entry.name], strings[entry.filename]) for entry in profile.function}
    locations = {entry.id: [(*functions[line.function_id], line.line) for line in entry.line]
                 for entry in profile.location}
    return sorted(([locations[number] for number in sample.location_id], list(sample.value),
                   sorted((strings[label.key], strings[label.str], label.num, strings[label.num_unit])
                          for label in sample.label)) for sample in profile.sample)


@everywhere
def test_pprof_keeps_lines_inlining_labels_and_times(tmp_path, arch):
    many = {f"label{number}": "x" for number in range(40)}
    odd = [(("Main",), [1], at(9000, "main", bytes=(512, "bytes"), depth=(-3, ""), duration=(5, "microseconds"))),
           (("Main",), [2], at(0, "main", **many))]
    source = write(tmp_path / "in.pb", SHOP + odd)
    assert contents(parse(convert(source, "out.pb.gz", arch=arch).read_bytes())) == contents(
        profile_pb2.Profile.FromString(source.read_bytes()))


def test_googles_pprof_shows_the_lines_and_selects_by_time(tmp_path):
    path = convert(write(tmp_path / "in.pb", SHOP, pauses=[(5, 5)]), "out.pb.gz")
    (tmp_path / "shop.cs").write_text("".join(f"statement {number}\n" for number in range(1, 9)))
    assert re.search(r"60ms .* Price shop.cs:6 \(inline\)", pprof("-top", "-lines", path, cwd=tmp_path).stdout)
    assert re.search(r"10ms +10ms +5:statement 5", pprof("-list=Total", path, cwd=tmp_path).stdout)
    assert "accounting for 40ms" in pprof("-top", "-tagfocus=time=1000ms:2500ms", path, cwd=tmp_path).stdout


def test_a_long_chain_of_inlined_calls_is_split_and_keeps_every_frame(tmp_path):
    chain = tuple((f"f{number}", "", 0) for number in range(1000))
    source = write(tmp_path / "in.pb", [((chain,), [1], {})])
    output("report", source, source, "-o", tmp_path / "twice.pb.gz")
    assert max(len(location.line) for location in parse((tmp_path / "twice.pb.gz").read_bytes()).location) == 128
    assert convert(tmp_path / "twice.pb.gz", "out.folded").read_text() == (
        ";".join(name for name, _, _ in reversed(chain)) + " 2\n")


def test_an_empty_sample_type_is_not_the_default(tmp_path):
    types = [("wall", "nanoseconds"), ("cpu", "nanoseconds"), ("lock_time", "nanoseconds")]
    source = write(tmp_path / "in.pb", [(("Main",), [5 * 10 ** 9, 3 * 10 ** 9, 0], {})], types)
    assert output("report", source).startswith("cpu: 3.00 s")
    assert output("report", source, "-v", "lock_time").startswith("lock_time: 0")


@everywhere
def test_speedscope_has_each_thread_in_time_order(tmp_path, arch):
    frames, profiles = speedscope(convert(write(tmp_path / "in.pb", SHOP), "out.speedscope.json", arch=arch))
    price = ("Main", "Total", "Price")
    assert list(profiles.items()) == [
        ("main 7, shop 7: cpu, over 10.0 s",
         [(price, 30 * MILLISECOND), (price[:2], 10 * MILLISECOND), (price, 30 * MILLISECOND)]),
        ("worker 8, shop 7: cpu, over 10.0 s", [(("Run", "Send"), 10 * MILLISECOND)])]
    assert {"name": "Total", "file": "shop.cs", "line": 4} in frames


def test_mozillas_reader_finds_the_threads_times_pauses_and_labels(tmp_path):
    wait = (("Run", "Wait"), [2000 * MILLISECOND], at(6000, "worker", duration=(2_000_000, "microseconds")))
    source = write(tmp_path / "in.pb", [*SHOP, wait], pauses=[(4000 * MILLISECOND, 25 * MILLISECOND)])
    path = convert(source, "out.firefox.json.gz")
    with firefox(path) as ask:
        threads = firefox_threads(ask)
        assert {name: thread["pid"] for name, thread in threads.items()} == {
            "worker": "7", "main": "7", "GC pauses": "7"}
        assert firefox_self(ask, threads["main"]) == {"Price": 60, "Total": 10}
        assert [(marker["start"], marker["duration"]) for marker in firefox_markers(ask, "GC pause")] == [(4000, 25)]
        assert [(marker["start"], marker["data"]["labels"]) for marker in firefox_markers(ask, "Labels")] == [
            (1000, "route=/cart")]
        ask("zoom", "push", "2.5,7")
        assert firefox_self(ask, threads["worker"]) == {"Wait": pytest.approx(1000, abs=10)}
    shared = json.loads(gzip.decompress(path.read_bytes()))["shared"]
    names, frames, functions = shared["stringArray"], shared["frameTable"], shared["funcTable"]
    assert {(names[functions["name"][function]], names[shared["sources"]["filename"][functions["source"][function]]],
             line, depth) for function, line, depth in zip(frames["func"], frames["line"], frames["inlineDepth"])
            if line} == {("Main", "shop.cs", 2, 0), ("Total", "shop.cs", 4, 0), ("Total", "shop.cs", 5, 0),
                         ("Price", "shop.cs", 6, 1)}


@pytest.mark.parametrize("samples", [{}, {'a"<b>\n': 512, "c": 8}], ids=["empty", "untimed"])
def test_mozillas_reader_takes_a_profile_without_times(tmp_path, samples):
    source = write(tmp_path / "in.pb", [((name,), [size], {}) for name, size in samples.items()], [("space", "bytes")])
    with firefox(convert(source, "out.firefox.json.gz")) as ask:
        (thread,) = firefox_threads(ask).values()
        assert firefox_self(ask, thread) == samples


@everywhere
def test_csv_has_a_row_for_each_sample(tmp_path, arch):
    table = rows(convert(write(tmp_path / "in.pb", SHOP), "out.csv", arch=arch))
    assert [row["time_seconds"] for row in table] == ["1", "1.01", "2", "3", "5"]
    assert table[0] == {"time_seconds": "1", "duration_seconds": "0", "cpu_nanoseconds": "20000000", "pid": "7",
                        "process_name": "shop", "thread_id": "7", "thread_name": "main", "route": "/cart",
                        "method": "Price", "file": "shop.cs", "line": "6", "stack": "Main;Total;Price"}


NOT_TEXT = ["=1+1", "+1", "-2", "@SUM(1)", " =1", "\t=1", "1e5", "0012", "1/2", "12:30", "(5)", "$5", ".5", "Mar-1",
            "TRUE", "#N/A", "'quoted", "1234567890123456", "12345678901234e5"]
PLAIN = ['say "hi", twice', "two\nlines", "Größe", ".ctor", "(anonymous)", "4bf92f3577b34da6", "Marshal.Copy"]


def hostile(folder):
    samples = [((name,), [1], {"note": name, "=name": "x", "method": "GET", "cpu_nanoseconds": "y"})
               for name in NOT_TEXT + PLAIN]
    return convert(write(folder / "in.pb", samples), "out.csv")


def test_csv_marks_each_name_that_a_spreadsheet_would_not_take_as_text(tmp_path):
    table = rows(hostile(tmp_path))
    for column in "method", "note":
        assert [row[column].replace("\t'", "\t") for row in table] == [f"'{name}" for name in NOT_TEXT] + PLAIN
    assert (table[0]["'=name"], table[0]["label_method"], table[0]["time_seconds"]) == ("x", "GET", "")
    assert (table[0]["cpu_nanoseconds"], table[0]["label_cpu_nanoseconds"]) == ("1", "y")


def test_csv_keeps_a_stack_within_one_cell(tmp_path):
    deep = tuple(f"Method{number}" for number in range(5000))
    long, split = rows(convert(write(tmp_path / "in.pb", [(deep, [1], {}), (("a", "=b"), [1], {})]), "out.csv"))
    assert long["stack"].startswith("[incomplete: too long];") and long["stack"].endswith(";Method4999")
    assert 30000 < len(long["stack"]) <= 32767 and split["stack"] == "a;'=b"


def test_libreoffice_takes_every_name_as_text(tmp_path):
    only_in_a_thorough_run("starts LibreOffice")
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice")
    # The options are: commas, double quotes, UTF-8, English, quoted cells are not text, and dates are detected.
    check("soffice", f"-env:UserInstallation=file://{tmp_path}/user", "--headless",
          "--infilter=CSV:44,34,76,1,,1033,false,true", "--convert-to", "fods", hostile(tmp_path), cwd=tmp_path)
    sheet = (tmp_path / "out.fods").read_text()
    types = re.findall(r'office:value-type="(\w+)"', sheet)
    assert "table:formula" not in sheet and "Größe" in sheet
    assert [kind for kind in types if kind != "string"] == ["float"] * len(NOT_TEXT + PLAIN)  # the CPU times
