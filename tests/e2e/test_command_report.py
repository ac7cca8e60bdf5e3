"""`report`, and the speedscope and HTML formats."""

import gzip
import json
import os
import random
import re
import shutil
import time
from collections import Counter

import jsonschema
import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

from commands import SPIN, binary, everywhere, jitunwind, message, on, output, scenarios, write_pprof
from support import BUILD, HOST, check, command, only_if_thorough, pprof, read_folded, run

SECOND = 10**9
ROW_HEIGHT = 20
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


def test_names_stay_text_on_a_terminal(tmp_path):
    text = output("report", write_pprof(tmp_path / "a.pb", {(name,): [1] for name in HOSTILE}))
    assert "Esc?[2J?line;two" in text and text.count("\n") == 2 + len(HOSTILE)


@pytest.mark.parametrize("damage, cause", [
    (lambda good: b"", "it is empty"),
    (lambda good: b"main;work 12\n", "not a pprof profile"),
    (lambda good: gzip.compress(good)[:-9], "cut short"),
    (lambda good: good[:-3], "not a pprof profile"),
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
@pytest.mark.parametrize("name", ["cpu.speedscope.json", "cpu.html"])
def test_the_agent_writes_them_too(tmp_path, arch, name):
    result = run(command("scenarios", arch, 10, ["spin", 300], {"JITUNWIND_OUTPUT": tmp_path / name}))
    assert (result.returncode, result.stderr) == (3, "")
    unit, stacks = read_speedscope(re.search(r'\{"\$schema.*?\}\]\}$', (tmp_path / name).read_text(), re.S | re.M)[0])
    assert unit == "nanoseconds" and any(SPIN in stack for stack in stacks)


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())
        self.graph = self.element("graph")

    def element(self, name):
        return self.browser.find_element("id", name)

    def text(self, name):
        return self.element(name).get_property("textContent")

    def move(self, row, across):
        size = self.graph.size
        return ActionChains(self.browser, duration=0).move_to_element_with_offset(
            self.graph, int((across - 0.5) * size["width"]), int((row + 0.5) * ROW_HEIGHT - size["height"] / 2))

    def at(self, row, across):
        self.move(row, across).perform()
        return self.text("name"), self.text("numbers")

    def colour(self, row, across):
        return self.browser.execute_script(
            "const [graph, x, y] = arguments;"
            "return [...graph.getContext('2d').getImageData(x * graph.width, y, 1, 1).data]",
            self.graph, across, row * ROW_HEIGHT + 2)

    def search(self, query):
        self.element("search").send_keys(Keys.CONTROL + "a" + Keys.NULL + query)
        return self.text("matched")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "host-resolver-rules=MAP * ~NOTFOUND",
                 "window-size=1400,800", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def open_page(browser, tmp_path):
    yield lambda stacks, **options: Page(browser, convert(tmp_path, stacks, "out.html", **options))
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_the_page_shows_units_and_tells_frames_apart(open_page):
    page = open_page(SHOP)
    assert page.text("total") == "cpu: 10 s in 5 distinct stacks"
    assert page.at(2, 0.3) == ("Shop!Cart.Total", "6 s (60.0%) · self 1 s · managed")
    assert page.at(3, 0.45) == ("memcpy", "1 s (10.0%) · self 1 s · native, in /lib/libnative.so")
    red, _, blue, _ = page.colour(3, 0.2)
    assert red > blue
    red, _, blue, _ = page.colour(3, 0.45)
    assert blue > red
    assert page.text("legend").split() == ["managed", "native", "incomplete"]
    assert open_page({("A",): [3 << 20]}, types=[("space", "bytes")]).text("total").startswith("space: 3 MiB")
    assert open_page({}).text("total") == "cpu: no samples"


def test_the_page_searches(open_page):
    page = open_page(SHOP)
    before = page.colour(2, 0.7)
    assert page.search("order.send") == "Matched 3 s (30.0%)"
    assert page.colour(2, 0.7) == page.colour(3, 0.7) != before
    assert page.search("/^(memcpy|.*Rate)$/") == "Matched 9 s (90.0%)"
    assert page.search("/(/") == "Not a valid regular expression"
    assert page.search("nothing") == "No match"
    assert page.search(Keys.ESCAPE) == "" and page.colour(2, 0.7) == before


def test_the_page_zooms_by_mouse_and_by_keys(open_page):
    page = open_page(SHOP)
    page.move(2, 0.7).click().perform()
    assert page.at(4, 0.02)[0] == page.at(4, 0.98)[0] == "Shop!Tax.Rate"
    page.element("reset").click()
    assert page.at(2, 0.02)[0] == "Shop!Cart.Total"
    page.graph.send_keys(Keys.RIGHT, Keys.ENTER)
    assert page.at(2, 0.03)[0] == "Shop!Order.Send"


def test_the_page_shows_callers(open_page):
    page = open_page(SHOP)
    page.element("callers").click()
    assert [page.at(1, across)[0] for across in (0.3, 0.8, 0.95)] == ["Shop!Tax.Rate", "memcpy", "Shop!Cart.Total"]
    page.element("callers").click()
    page.move(3, 0.2).click().perform()
    page.element("callers").click()
    assert page.text("heading") == "Callers of Shop!Tax.Rate"
    assert page.at(1, 0.3) == ("Shop!Cart.Total", "4 s (40.0%) · managed")
    assert page.at(2, 0.8) == ("Shop!Order.Send", "3 s (30.0%) · managed")
    page.browser.find_elements("css selector", "#hottest button")[1].click()
    assert page.text("heading") == "Callers of memcpy"


def test_the_page_switches_between_types(browser, tmp_path):
    jitunwind("record", "-t", "cpu,exception", "-o", "run.html", scenarios(), "faults", 300, cwd=tmp_path)
    page = Page(browser, tmp_path / "run.html")
    assert page.text("total").startswith("cpu, over")
    browser.find_element("xpath", "//nav/button[text()='exception']").click()
    WebDriverWait(browser, 30, ignored_exceptions=[WebDriverException]).until(
        lambda _: page.text("total").startswith("exception"))
    assert "NullReferenceException" in page.text("hottest")


def test_names_stay_text_in_the_page(open_page):
    page = open_page({tuple(HOSTILE): [1]}, types=[(HOSTILE[1], HOSTILE[0])])
    assert [page.at(row + 1, 0.5)[0] for row in range(len(HOSTILE))] == list(map(valid, HOSTILE))
    assert page.browser.title.startswith(HOSTILE[1])
    assert page.browser.execute_script("return [document.scripts.length, document.images.length]") == [2, 0]


def test_the_page_is_quick_with_100000_stacks(browser, tmp_path, figure):
    choose = random.Random(1)
    stacks = Counter()
    while len(stacks) < 100_000:
        stacks[tuple(f"App!Layer{depth}.Method{int(choose.expovariate(3) * (1 + depth / 4))}"
                     for depth in range(choose.randrange(15, 35)))] += 1
    path = convert(tmp_path, {stack: [n * 10**7] for stack, n in stacks.items()}, "out.html")
    start = time.monotonic()
    page = Page(browser, path)
    opened = time.monotonic()
    wanted = sum(n for stack, n in stacks.items() if "App!Layer9.Method3" in stack) / sum(stacks.values())
    assert f"({100 * wanted:.1f}%)" in page.search("/r9.Method3$/")
    page.move(6, 0.1).click().perform()
    page.element("callers").click()
    assert page.text("heading") == "Callers of App!Layer5.Method0" and "100,000 distinct" in page.text("total")
    figure(f"opened in {opened - start:.1f} s; a search, a zoom and callers took {time.monotonic() - opened:.1f} s")
    assert time.monotonic() - start < 30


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
