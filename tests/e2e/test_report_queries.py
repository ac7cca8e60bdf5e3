"""The questions that `report` answers. Google's pprof gives the true totals wherever it can answer the same one."""

import os
import random
import re

import pytest

from commands import everywhere, jitunwind, output
from made_profiles import SECOND, Frame, Sample, methods_by_pprof, methods_in, words, write_samples
from support import pprof, read_folded

CPU, WALL = ("cpu", "nanoseconds"), ("wall", "nanoseconds")
LIBC = "/lib/libc.so.6"


def random_samples(seed):
    """They have recursion, inlined calls, source files, a library and labels."""
    choose = random.Random(seed)

    def frame(depth):
        number = choose.randrange(12)
        if number >= 10:
            return Frame(f"copy{number}", library="/lib/libzip.so")
        return Frame(f"Shop!Type{number % 3}.Method{number}", f"/src/File{number % 4}.cs", choose.randrange(1, 9),
                     is_inlined=depth > 0 and choose.random() < 0.2)

    def stack():
        frames = [frame(depth) for depth in range(choose.randrange(1, 7))]
        return [frame._replace(is_inlined=frame.is_inlined and not frames[i - 1].library)
                for i, frame in enumerate(frames)]

    return [Sample(stack(), choose.randrange(1, 1000),
                   {"thread_name": choose.choice(["Main", "Pool", "Pool 2"]),
                    **choose.choice([{}, {"route": "/cart"}, {"route": "/pay=now"}])}, choose.random() * 10)
            for _ in range(300)]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "all").mkdir()
    for seed, name in enumerate(["all/a.pb.gz", "all/b.pb.gz", "all/c.pb.gz"]):
        write_samples(tmp_path / name, random_samples(seed), seconds=10)
    (tmp_path / "all/notes.txt").write_text("not a profile")
    return tmp_path


@everywhere
@pytest.mark.parametrize("ours, theirs", [
    ("all/a.pb.gz --focus Method[12]$", "-focus=Method[12]$ all/a.pb.gz"),
    (r"all/a.pb.gz --focus (?i)file\d\.CS --ignore libzip|Type0",
     r"-focus=(?i)file\d\.CS -ignore=libzip|Type0 all/a.pb.gz"),
    ("all/a.pb.gz --label thread_name=Pool", "-tagfocus=thread_name=^Pool$ all/a.pb.gz"),
    ("all/a.pb.gz --label route=/cart --label route=/pay=now --label thread=Main",
     "-tagfocus=route=. -tagignore=thread_name=Pool all/a.pb.gz"),
    ("all/a.pb.gz --label route=", "-tagignore=route=. all/a.pb.gz"),
    ("all/a.pb.gz --from 2.5 --to 7s", "-tagfocus=time=2500000us:6999999us all/a.pb.gz"),
    ("all", "all/a.pb.gz all/b.pb.gz all/c.pb.gz"),
    ("all/a.pb.gz --base all/b.pb.gz", "-diff_base=all/b.pb.gz all/a.pb.gz"),
    ("all/a.pb.gz all/c.pb.gz --base all/b.pb.gz --normalize none --focus Method3",
     "-diff_base=all/b.pb.gz -focus=Method3 all/a.pb.gz all/c.pb.gz"),
], ids=["focus", "ignore", "label", "labels", "no-label", "time", "merge", "difference", "everything"])
def test_totals_agree_with_pprof(files, arch, ours, theirs):
    expected = methods_by_pprof(*theirs.split(), cwd=files)
    assert len(expected) > 3 and expected != methods_by_pprof("all/a.pb.gz", cwd=files)
    assert methods_in(output("report", "-n", 99, *ours.split(), cwd=files, arch=arch)) == expected
    if "--base" not in ours:
        assert output("report", *ours.split(), "-o", "out.pb.gz", cwd=files, arch=arch) == ""
        assert methods_by_pprof("out.pb.gz", cwd=files) == expected


def test_converting_keeps_lines_and_labels(tmp_path):
    samples = [sample._replace(at=None, labels={**sample.labels, "size": 8}) for sample in random_samples(1)]
    write_samples(tmp_path / "in.pb.gz", samples)
    output("report", "in.pb.gz", "-o", "out.pb.gz", cwd=tmp_path)
    for question in [["-lines"], ["-tagfocus=size=8:8", "-tagignore=route=cart"]]:
        expected = methods_by_pprof(*question, "in.pb.gz", cwd=tmp_path)
        assert expected and methods_by_pprof(*question, "out.pb.gz", cwd=tmp_path) == expected


def test_any_of_a_labels_values_selects_a_sample(tmp_path):
    write_samples(tmp_path / "a.pb.gz", [Sample([name], 1, {"tag": list(name)}) for name in ["xy", "y", "x"]])
    assert (methods_in(output("report", "a.pb.gz", "--label", "tag=y", cwd=tmp_path))
            == methods_by_pprof("-tagfocus=tag=y", "a.pb.gz", cwd=tmp_path) == {"xy": (1, 1), "y": (1, 1)})


def test_sorting(files):
    for column, order in enumerate(["self", "total"]):
        rows = methods_in(output("report", "all", "--sort", order, "-n", 99, cwd=files))
        amounts = [row[column] for row in rows.values()]
        assert len(amounts) == 12 and amounts == sorted(amounts, reverse=True)


def amounts_in(text):
    return {name: int(amount) for amount, name in re.findall(r"^ *(\d+) +[\d.]+%[ |]+([^\d ]\S*)", text, re.M)}


def test_callers_and_callees_agree_with_pprof(files):
    _, callers, callees = re.split("CALLED BY|CALLS", output("report", "all/a.pb.gz", "--callers", "Method4", "-n", 99,
                                                             cwd=files))
    text = pprof("-peek=Method4$", "-nodefraction=0", "-edgefraction=0", "-symbolize=none", "all/a.pb.gz", cwd=files)
    their_callers, their_callees = re.split(r"(?m)^.*\| Shop!Type1.Method4.*$", text.stdout, maxsplit=1)
    assert len(amounts_in(callers)) > 5
    assert (amounts_in(callers), amounts_in(callees)) == (amounts_in(their_callers), amounts_in(their_callees))


def test_groups_add_up(files):
    expected = {}
    for sample in random_samples(0):
        route = sample.labels.get("route", "(none)")
        expected[route] = expected.get(route, 0) + sample.value
    assert amounts_in(output("report", "all/a.pb.gz", "--by", "route", "-o", "out.folded", cwd=files)) == expected
    stacks = read_folded(files / "out.folded")
    assert sum(value for stack, value in stacks.items() if stack[0] == "[route: /cart]") == expected["/cart"]


def test_threads_and_processes_go_by_name_or_id(tmp_path):
    path = write_samples(tmp_path / "a.pb.gz", [
        Sample([method], value, {"pid": pid, "process_name": "shop", "thread_id": tid, "thread_name": "Pool"})
        for method, value, pid, tid in [("A", 5, "10", "11"), ("B", 3, "10", "12"), ("C", 2, "20", "21")]])
    assert words(output("report", path, "--by", "thread", "--label", "process=10"))[1:] == [
        "Selected: 80.0% of 10", "SHARE TID THREAD HOTTEST METHOD", "5 62.5% 11 Pool A", "3 37.5% 12 Pool B"]
    assert words(output("report", path, "--by", "process", "--label", "thread=Pool"))[3:] == [
        "8 80.0% 10 shop A", "2 20.0% 20 shop C"]


def test_a_stall_is_found_by_time(tmp_path):
    busy = [Sample(["Serve"], SECOND // 10, at=tenth / 10) for tenth in range(600) if not 310 <= tenth < 330]
    stall = Sample(["Serve", "Rebuild"], 2 * SECOND, at=31, lasting=2)
    path = write_samples(tmp_path / "a.pb.gz", [*busy, stall], CPU, seconds=60)
    rows = words(output("report", path, "--by", "time"))[2:]
    assert rows == [f"1.00 s 1.7% {second}.00 {second + 1}.00 {'Rebuild' if second in (31, 32) else 'Serve'}"
                    for second in range(60)]
    assert words(output("report", path, "--from", 31.5, "--to", "33500ms"))[:4] == [
        "cpu: 2.00 s, over 2.00 s", "Selected: 3.3% of 60.00 s", "SELF TOTAL METHOD",
        "1.50 s 75.0% 1.50 s 75.0% Rebuild"]
    text = output("report", path, "--from", 30, "--to", 34, "--by", "time", "-n", 2, "--focus", "Rebuild")
    assert words(text)[3:] == [
        "1.00 s 50.0% 30.00 32.00 Rebuild", "1.00 s 50.0% 32.00 34.00 Rebuild"]


def test_merged_files_keep_their_places_in_time(tmp_path):
    for name, start in [("A", 1000), ("B", 1015)]:
        write_samples(tmp_path / f"{name}.pb.gz", [Sample([name], 1, at=1)], seconds=10, start=start)
    assert methods_in(output("report", tmp_path, "--from", 15.5, "--to", 16.5)) == {"B": (1, 1)}
    assert output("report", tmp_path, "--from", 8, "--to", 17).startswith("work: 1 count, over 4.00 s\n")


@pytest.mark.parametrize("gap, options, length", [(0, [], 20), (86400, [], 20), (100, ["--from", 5], 15)])
def test_a_saved_merge_is_as_long_as_its_parts(tmp_path, gap, options, length):
    for name, start in [("a", 1000), ("b", 1000 + gap)]:
        write_samples(tmp_path / f"{name}.pb.gz", [Sample(["Main"], 1, at=6)], seconds=10, start=start)
    output("report", ".", *options, "-o", "both.pb.gz", cwd=tmp_path)
    assert f"from {length}.00 s to 10.00 s" in output("report", "a.pb.gz", "--base", "both.pb.gz", cwd=tmp_path)


@pytest.mark.parametrize("kind, seconds, options, change", [
    ("work", 30, [], (30, 30)), ("work", 30, ["--normalize", "none"], (10, -130)), ("work", 10.1, [], (10, -130)),
    ("work", 0, [], (10, -130)), ("work", 0, ["--normalize", "total"], (26.25, 0)),
    ("inuse_objects", 30, [], (10, -130)),
])
def test_a_base_of_another_length_is_scaled(tmp_path, kind, seconds, options, change):
    base = [Sample(["Main"], 30), Sample(["Main", "Same"], 210)]
    now = [Sample(["Main"], 40), Sample(["Main", "Same"], 70)]
    text = output("report", write_samples(tmp_path / "now.pb.gz", now, (kind, "count"), seconds=10), *options,
                  "--base", write_samples(tmp_path / "base.pb.gz", base, (kind, "count"), seconds))
    assert methods_in(text)["Main"] == change
    assert ("not scaled" in text) == (change == (10, -130))


def test_a_profile_has_not_changed_from_twice_itself(files):
    text = output("report", "all/a.pb.gz", "--base", "all/a.pb.gz", "--base", "all/a.pb.gz", cwd=files)
    assert "scaled by 0.5, from 20.00 s to 10.00 s" in text and words(text)[-1] == "(no change)"


def test_files_of_several_types_are_kept_apart(tmp_path):
    (tmp_path / "in").mkdir()
    write_samples(tmp_path / "in/1.pb.gz", [Sample(["A"], SECOND)], CPU)
    write_samples(tmp_path / "in/2.pb.gz", [Sample(["B"], 512)], ("alloc_space", "bytes"))
    text = output("report", "in", "-n", 1, "-o", "out.folded", cwd=tmp_path)
    assert "cpu: 1.00 s\n" in text and "alloc_space: 512 B\n" in text
    assert [read_folded(tmp_path / f"out-{kind}.folded") for kind in ("cpu", "alloc")] == [
        {("A",): SECOND}, {("B",): 512}]
    result = jitunwind("report", "in", "-v", "cpu", cwd=tmp_path)
    assert result.returncode == 0 and "alloc" not in result.stdout and "left out 1 file" in result.stderr


@pytest.mark.parametrize("other, name, cause", [
    (WALL, "run.pb.gz", "run-cpu.pb.gz is both read and written"), (WALL, "run-%t.pb.gz", "both read and written"),
    (("cpu", "cycles"), "out.folded", "two types would be written to out-cpu.folded")])
def test_a_file_that_is_named_by_its_type_replaces_no_other(tmp_path, other, name, cause):
    paths = [write_samples(tmp_path / file, [Sample(["A"], 1), Sample(["B"], 1)], kind)
             for file, kind in [("run-cpu.pb.gz", CPU), ("run-wall.pb.gz", other)]]
    before = {path: path.read_bytes() for path in paths}
    result = jitunwind("report", ".", "--focus", "A", "-o", name, cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_times_in_unlike_units_are_merged_and_compared(tmp_path):
    for name, value, unit in [("a", 3, "milliseconds"), ("b", 500, "microseconds"), ("c", 1, "seconds")]:
        write_samples(tmp_path / f"{name}.pb.gz", [Sample(["Main"], value, at=1)], ("cpu", unit), seconds=2)
    output("report", ".", "-o", "out.folded", cwd=tmp_path)
    assert read_folded(tmp_path / "out.folded") == {("Main",): 1_003_500}
    for now, base, change in [("a.pb.gz", "b.pb.gz", 2500), ("b.pb.gz", "a.pb.gz", -2500)]:
        assert methods_in(output("report", now, "--base", base, cwd=tmp_path)) == {"Main": (change, change)}


def test_a_merged_total_does_not_overflow(tmp_path):
    (tmp_path / "a.folded").write_text("Main 4e18\n")
    result = jitunwind("report", *["a.folded"] * 3, "-o", "out.folded", cwd=tmp_path)
    assert result.returncode == 1 and "overflows" in result.stderr


@pytest.mark.parametrize("typed", ["Cart.Save", "<Save>d__3.MoveNext", "save"])
def test_lines_stand_beside_the_source(tmp_path, typed):
    """The program was built on Windows, and the source is in the current directory."""
    (tmp_path / "Shop").mkdir()
    source = tmp_path / "Shop/Cart.cs"
    source.write_bytes("".join(f"\tline{number}();\r\n" for number in range(1, 21)).encode("utf-8-sig"))
    os.utime(source, (0, 0))

    def at(line):
        return Frame("Shop!Cart.<Save>d__3.MoveNext", r"C:\build\Shop\Cart.cs", line)

    path = write_samples(tmp_path / "a.pb.gz", [Sample([at(1)], 1), Sample([at(2), "Write"], 6), Sample([at(12)], 3)])
    assert words(output("report", path, "--lines", typed, cwd=tmp_path))[3:] == [
        "4 40.0% 10 100.0% Shop!Cart.Save", "SELF TOTAL LINE Shop/Cart.cs",
        "1 10.0% 1 10.0% 1 line1();", "0 0.0% 6 60.0% 2 line2();", "3 line3();", "4 line4();", "...",
        "10 line10();", "11 line11();", "3 30.0% 3 30.0% 12 line12();", "13 line13();", "14 line14();"]
    source.unlink()
    assert words(output("report", path, "--lines", typed, "-n", 1, cwd=tmp_path))[4:6] == [
        r"SELF TOTAL LINE C:\build\Shop\Cart.cs (not found here)", "0 0.0% 6 60.0% 2"]


@pytest.mark.parametrize("option, typed, total", [
    ("--focus", "[garbage collector]", 1), ("--focus", "Program.<Main>$", 2), ("--focus", "^Program.Main$", 2),
    ("--focus", "Parse(int)", 4), ("--ignore", r"Parse\(", 3), ("--focus", "[jit compiler]", 0),
    ("--ignore", "[async]|[garbage collector]", 14)])
def test_a_name_can_be_pasted_as_a_pattern(tmp_path, option, typed, total):
    names = ["[garbage collector]", "Program.<Main>$", "Shop!Cart.Parse(int)", "Shop!Cart.Parse(string)"]
    path = write_samples(tmp_path / "a.pb.gz", [Sample([name], 1 << bit) for bit, name in enumerate(names)])
    assert output("report", path, option, typed).startswith(f"work: {total} count\n")
    assert output("report", path, "--callers", "Parse").count("CALLED BY") == 2


@pytest.mark.parametrize("pattern", [
    r"^[\w.]+$", r"[\d_]$", r"^\D+$", r"[\[\]]", r"^[^\]\s]+$", r"[a\-z]\d", r"[x\^]", r"a.+?b", r"\bb\b", r"[]x]",
    r"List`1\<", r"^(?:ab|a\Wb)$", "^[abx]", r"[\\]"])
def test_a_pattern_means_what_it_does_in_other_languages(tmp_path, pattern):
    names = ["ab", "a.b", "a b", "Run2", "int[]", "x-1", "b3", "op^", "List`1<T>", "w\\d"]
    path = write_samples(tmp_path / "a.pb.gz", [Sample([name], 1) for name in names])
    assert set(methods_in(output("report", path, "--focus", pattern))) == set(filter(re.compile(pattern).search, names))


def test_the_summary_names_the_nearest_application_method(tmp_path):
    ours = Frame("Shop!Cart.Save", "/src/Cart.cs", 7)
    path = write_samples(tmp_path / "a.pb.gz", [
        Sample(["Program.Main", ours, "Newtonsoft.Json!Writer.Write", "System!String.Concat", "cls:System.String"],
               600),
        Sample(["Microsoft.AspNetCore.Routing!Router.Route", "Shop!Tax.Rate", "System.Linq!Enumerable.ToList",
                "cls:Tax[]"], 300),
        Sample(["System.Threading!Timer.Fire", "Interop.Sys.Read", "cls:System.Byte[]"], 900)],
        ("alloc_space", "bytes"))
    assert words(output("report", path))[1:5] == [
        "SHARE NEAREST APPLICATION METHOD MOSTLY", "600 B 33.3% Shop!Cart.Save cls:System.String",
        "300 B 16.7% Shop!Tax.Rate cls:Tax[]", "900 B 50.0% (no application method) cls:System.Byte[]"]


def test_idle_threads_are_set_apart(tmp_path):
    wait, pool = Frame("pthread_cond_wait", library=LIBC), "System.Threading!PortableThreadPool.WorkerThread.Start"
    work = "System.Threading!ThreadPoolWorkQueue.Dispatch"
    path = write_samples(tmp_path / "a.pb.gz", [Sample(stack, seconds * SECOND) for seconds, stack in [
        (60, [pool, "System.Threading!LowLevelLifoSemaphore.Wait", wait]),
        (20, [Frame("libcoreclr.so+0x10", library="/app/libcoreclr.so"), "[syscall: poll]"]),
        (10, ["Program.<Main>$", "Microsoft.Extensions.Hosting!HostingAbstractionsHostExtensions.Run",
              "System.Threading.Tasks!Task.InternalWait", wait]),
        (7, [pool, work, "Shop!Cart.Save", "System.Threading!Thread.Sleep", wait]),
        (3, [pool, work, "System.IO!RandomAccess.Read", Frame("read", library=LIBC)])]], WALL)
    assert words(output("report", path))[:7] == [
        "wall: 100.00 s", "Idle threads: 90.00 s (90.0%); the methods are those of the other 10.00 s",
        "SHARE NEAREST APPLICATION METHOD MOSTLY", "7.00 s 70.0% Shop!Cart.Save System.Threading!Thread.Sleep",
        "3.00 s 30.0% (no application method) read", "SELF TOTAL METHOD", "7.00 s 70.0% 7.00 s 70.0% pthread_cond_wait"]


def test_the_runtimes_unnamed_functions_count_as_the_work_that_they_do(tmp_path):
    unnamed = Frame("libcoreclr.so+0x10", library="/app/libcoreclr.so")
    path = write_samples(tmp_path / "a.pb.gz", [
        Sample(["Main", "[jit compiler]", "[compiling Save]", unnamed], 5),
        Sample(["[jit compiler]", "Init", unnamed], 2)])
    rows = methods_in(output("report", path))
    assert (rows["[jit compiler]"], rows[unnamed.name]) == ((5, 7), (2, 7))


@pytest.mark.parametrize("arguments, status, cause", [
    ("", 2, "it needs FILE"),
    ("a.pb.gz --sort flat", 2, "--sort must be self or total"),
    ("a.pb.gz --focus a(b", 2, "cannot be used as a regular expression"),
    (r"a.pb.gz --focus \p{Lu}", 2, r"\p is not supported"),
    ("a.pb.gz --focus a --focus b", 2, "too many values for option --focus"),
    ("a.pb.gz --callers", 2, "a value must follow --callers"),
    ("a.pb.gz --label route", 2, "must be NAME=VALUE"),
    ("a.pb.gz --from 1,5", 2, 'not "1,5"'),
    ("a.pb.gz --from 3 --to 2", 2, "--to must be later than --from"),
    ("a.pb.gz --normalize none", 2, "needs --base"),
    ("a.pb.gz --from 11", 1, "which lasts 10.00 s"),
    ("a.pb.gz --by rout", 1, 'no label "rout", only route'),
    ("a.pb.gz --callers Missing", 1, 'has "Missing" in its name'),
    ("a.pb.gz --lines Main", 1, "no lines for Main"),
    ("a.pb.gz --label route=/none -o out.html", 1, "no samples match, so nothing is written"),
    ("a.pb.gz --focus Main -o a.pb.gz", 1, "both read and written"),
    ("a.pb.gz --base a.pb.gz -o out.folded", 1, "write an .html file"),
    ("a.pb.gz --base b.folded", 1, "cannot compare work (count) with a base of samples"),
    ("a.pb.gz --base a.pb.gz --by time", 1, "--by time cannot be used with --base"),
    ("a.pb.gz --symbols b.folded", 1, "Not a directory"),
    ("a.pb.gz missing", 1, "cannot read missing"),
    ("b.folded --to 1", 1, "has no times"),
])
def test_a_mistake_gets_its_cause_and_loses_nothing(tmp_path, arguments, status, cause):
    before = write_samples(tmp_path / "a.pb.gz", [Sample(["Main"], 1, {"route": "/"}, 1)], seconds=10).read_bytes()
    (tmp_path / "b.folded").write_text("Main 1\n")
    result = jitunwind("report", *arguments.split(), cwd=tmp_path)
    assert result.returncode == status and cause in result.stderr and result.stderr.count("\n") == 1
    assert sorted(os.listdir(tmp_path)) == ["a.pb.gz", "b.folded"] and (tmp_path / "a.pb.gz").read_bytes() == before
