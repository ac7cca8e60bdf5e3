"""The HTML page, in Chromium. The expected figures come from the samples that each test makes up."""

import re
from collections import Counter

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from commands import SPIN, everywhere, jitunwind, loader_settings, output
from harness.browser import resize, start_browser
from harness.places import app
from harness.synthetic import PERIOD, SECOND, Sample, distinct_stacks, write_profile
from pages import ROW_HEIGHT, WIDE, Page, percentage
from profiles import parse
from support import HOST, command, only_if_thorough, only_in_a_thorough_run, run

SHOP = [
    Sample(("main", "Shop!Cart.Total", "Shop!Tax.Rate"), 4 * SECOND),
    Sample(("main", "Shop!Cart.Total"), SECOND),
    Sample(("main", "Shop!Cart.Total", "memcpy"), SECOND),
    Sample(("main", "Shop!Order.Send", "Shop!Order.Send", "Shop!Tax.Rate"), 3 * SECOND),
    Sample(("[incomplete: No rule]", "memcpy"), SECOND),
]
HOSTILE = ["</script><script>document.title='Owned'</script>", "<img src=x onerror=\"document.title='Owned'\">",
           "<!--<Script>", 'Quote"\\ \u2028 Größe 😀', "Esc\033[2J\nline;two", "Bad\udcff"]
GENERIC = f"System.Linq!Enumerable.Select<{', '.join(f'Shop.Orders.Model.Part{n}' for n in range(12))}>"
# A minute at a quarter of a core, in which one thread is busy from 30 s to 32 s.
MINUTE = [*(Sample(("main", "Shop!Cart.Total"), PERIOD, n / 25, thread="Worker") for n in range(25 * 60)),
          *(Sample(("main", "Shop!Cache.Rebuild"), PERIOD, 30 + n / 100, thread="Timer") for n in range(200))]


@pytest.fixture(scope="module")
def browser():
    with start_browser(*WIDE) as driver:
        yield driver


@pytest.fixture
def visit(browser):
    """Opens a file. Any error in the script, and any attempt to load something, fails the test."""
    resize(browser, *WIDE)
    yield lambda path: Page(browser, path.as_uri())
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.fixture
def show(visit, tmp_path):
    def convert_and_visit(samples, *arguments, arch=HOST, **options):
        saved = write_profile(tmp_path / "in.pb", samples, **options)
        output("report", saved, *arguments, "-o", tmp_path / "out.html", arch=arch)
        return visit(tmp_path / "out.html")
    return convert_and_visit


def test_it_shows_units_and_tells_frames_apart(show):
    page = show(SHOP)
    assert page.text("total") == "cpu: 10 s in 5 distinct stacks"
    assert page.at(2, 0.3) == ("Shop!Cart.Total", "6 s (60.0%) · self 1 s · managed")
    assert page.at(3, 0.45) == ("memcpy", "1 s (10.0%) · self 1 s · native, in /lib/libnative.so")
    red, _, blue, _ = page.colour(3, 0.2)
    assert red > blue
    red, _, blue, _ = page.colour(3, 0.45)
    assert blue > red
    assert page.text("legend").split() == ["managed", "native", "incomplete"]
    assert not page.element("time").is_displayed()
    assert page.run("return performance.getEntriesByType('resource').length") == 0


def test_bytes_and_no_samples(show):
    assert show([Sample(("A",), 3 << 20)], kind=("space", "bytes")).text("total").startswith("space: 3 MiB")
    page = show([])
    page.press("c", Keys.DOWN, Keys.ENTER, "n")
    assert page.text("total") == "cpu: no samples" and page.search("a") == "No match"


def test_names_stay_text(show):
    samples = [Sample(tuple(HOSTILE), 1, thread=HOSTILE[0]), Sample(("A at <img>:1",), 0, thread=HOSTILE[1])]
    page = show(samples, kind=(HOSTILE[1], HOSTILE[0]))
    valid = [name.encode(errors="surrogateescape").decode(errors="replace") for name in HOSTILE]
    assert [page.at(row + 1, 0.5)[0] for row in range(len(HOSTILE))] == valid
    assert page.browser.title.startswith(HOSTILE[1])
    assert page.run("return [document.scripts.length, document.images.length]") == [2, 0]


def test_a_type_of_any_name_has_its_own_button(show, tmp_path):
    others = [write_profile(tmp_path / f"{value}.pb", [Sample(("main",), value)], kind=(name, "count"))
              for value, name in [(2, 'L1 "misses"'), (3, "CPU-cycles"), (4, "cpu")]]
    page = show(SHOP, *others)
    totals = [page.text("total")]
    for label in ["L1__misses_", "CPU-cycles", "cpu_"]:
        page.choose("types", label)
        totals.append(page.text("total"))
    assert [total.split(" in ")[0] for total in totals] == ["cpu: 10 s", 'L1 "misses": 2', "CPU-cycles: 3", "cpu: 4"]


def test_it_zooms_by_mouse_and_by_keys(show):
    page = show(SHOP)
    page.zoom(2, 0.7)
    assert page.at(4, 0.02)[0] == page.at(4, 0.98)[0] == "Shop!Tax.Rate"
    page.element("reset").click()
    assert page.at(2, 0.02)[0] == "Shop!Cart.Total"
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.at(2, 0.03)[0] == "Shop!Order.Send"
    page.press(Keys.ESCAPE)
    assert page.zoomed() == "all"


def test_callees_too_narrow_to_see_leave_no_gap(show):
    page = show([Sample(("Main",), 5000), *(Sample(("Main", f"Rare{n}"), 1) for n in range(5000))])
    assert [page.colour(2, across)[3] for across in (0.25, 0.75)] == [255, 0]


def test_a_double_click_zooms_to_the_frame_that_was_clicked(show):
    """After the first click, the same place lies on another frame of that row, or on none."""
    page = show([Sample(("Main", *(f"Step{n}" for n in range(8)), side, *(f"{side}{n}" for n in range(60))), value)
                 for side, value in [("Left", 7), ("Right", 3)]])
    page.move(10, 0.8).double_click().perform()
    assert page.zoomed() == "Right"


def test_reload_back_and_a_link_give_the_same_view(show):
    def view():
        return page.zoomed(), page.element("search").get_property("value"), page.text("matched"), page.text("total")

    page = show(MINUTE, seconds=60)
    views = [view()]
    for action in (lambda: page.zoom(2, 0.95), lambda: page.fill("search", "cache"), lambda: page.drag(0.4, 0.6),
                   lambda: page.element("callers").click()):
        action()
        views.append(view())
    assert views[2][:3] == ("Shop!Cache.Rebuild", "cache", "Matched 2 s (11.8%)") and views[3] != views[2]
    link = page.browser.current_url
    page.browser.refresh()
    assert view() == views[-1] and page.text("heading") == "Callers of Cache.Rebuild"
    for earlier in reversed(views[:-1]):
        page.browser.back()
        page.wait_until(lambda: view() == earlier and page.text("heading") == "Flame graph")
    page = Page(page.browser, link)
    assert view() == views[-1] and page.text("heading") == "Callers of Cache.Rebuild"


def test_a_damaged_link_shows_what_it_can(show):
    page = show(MINUTE, seconds=60)
    page = Page(page.browser, page.browser.current_url + "#type=x&zoom=a.b&callers=%&from=x&thread=y&list=constructor")
    assert page.text("total") == "cpu, over 60 s: 17 s in 2 distinct stacks" and page.rows()[0][2] == "Cart.Total"


def test_leaving_callers_or_the_search_keeps_the_zoom(show):
    page = show(SHOP)
    page.zoom(2, 0.7)
    page.element("callers").click()
    page.zoom(1, 0.5)
    page.element("callers").click()
    assert page.zoomed() == "Shop!Order.Send" and page.text("heading") == "Flame graph"
    page.search("tax")
    page.press(Keys.ESCAPE)
    assert page.text("matched") == "" and page.zoomed() == "Shop!Order.Send"
    page.press(Keys.ESCAPE)
    assert (page.zoomed(), page.focus()) == ("Shop!Order.Send", "graph")


def test_a_deep_zoom_by_keyboard_shows_the_callees(show):
    page = show([Sample(tuple(f"Level{depth}" for depth in range(1, 100)), 1)])
    page.press(*[Keys.DOWN] * 45, Keys.ENTER)
    for _ in ("at once", "after reloading"):
        assert page.text("name") == "Level45"
        top, height = page.run("const {scrollTop, clientHeight} = arguments[0]; return [scrollTop, clientHeight]",
                               page.element("scroller"))
        assert top <= 45 * ROW_HEIGHT and top + height >= 60 * ROW_HEIGHT
        page.browser.refresh()


def test_no_action_loses_the_focus(show):
    page = show(SHOP)
    for keys in ([Keys.DOWN, Keys.ENTER], ["c"], ["c"], [Keys.ESCAPE]):
        page.press(*keys)
        assert page.focus() == "graph"
    page.press(Keys.DOWN, Keys.ENTER, Keys.DOWN)
    assert page.text("name") == "Shop!Cart.Total"
    for name in ("callers", "reset"):
        page.element(name).send_keys(Keys.ENTER)
        assert page.focus() == name
    page.element("hottest").find_element("tag name", "button").send_keys(Keys.ENTER)
    assert page.text("heading") == "Callers of Tax.Rate" and page.focus().endswith("%Tax.Rate")
    page.press(Keys.TAB, Keys.ENTER)
    assert page.text("heading") == "Callers of memcpy"
    page = show(MINUTE, seconds=60)
    page.fill("to", "10" + Keys.ENTER)
    page.element("hottest").find_element("tag name", "button").send_keys(Keys.ESCAPE)
    assert page.focus() == "88.2%88.2%Cart.Total"


def test_it_searches(show):
    page = show(SHOP)
    before = page.colour(2, 0.7)
    assert page.search("order.send") == "Matched 3 s (30.0%)"
    assert page.colour(2, 0.7) == page.colour(3, 0.7) != before
    for query in ("/ORDER/i", "order ", " /order/ ", "/order/gi"):
        assert page.search(query) == "Matched 3 s (30.0%)", query
    assert page.search("/^(memcpy|.*Rate)$/") == "Matched 9 s (90.0%)"
    assert page.search("/(/") == "Not a valid regular expression"
    assert page.search("nothing") == "No match"
    page.press(Keys.ESCAPE)
    assert page.text("matched") == "" and page.colour(2, 0.7) == before


def test_it_steps_through_the_matches_from_the_widest(show):
    page = show([*SHOP, Sample(("main", "Shop!Log.Write", "Shop!Tax.Rate"), 1000)])
    page.fill("search", "/rate/" + Keys.ENTER)
    page.wait_until(lambda: page.text("step"))
    seen = []
    for _ in range(4):
        seen.append((page.text("step"), page.text("numbers").split(" (")[0]))
        page.press(Keys.ENTER)
    assert seen == [("1 of 3", "4 s"), ("2 of 3", "3 s"), ("3 of 3", "1 µs"), ("1 of 3", "4 s")]
    page.choose("steps", "‹")
    page.press("N")
    assert page.text("step") == "3 of 3" and page.at(2, 0.5)[0] == "Shop!Log.Write"


def test_a_pattern_that_never_ends_leaves_the_page_alive(show):
    page = show([*SHOP, Sample(("main", GENERIC), SECOND)])
    page.fill("search", "/(.*)*x/")
    assert page.at(2, 0.1)[0] == "Shop!Cart.Total"
    page.wait_until(lambda: page.text("matched") == "This pattern takes too long")
    assert page.search("/rate/").startswith("Matched 7 s")


def test_the_list_and_callers_give_the_same_shares(show):
    page = show(SHOP)
    assert page.rows() == [("70.0%", "70.0%", "Tax.Rate"), ("20.0%", "20.0%", "memcpy"),
                           ("10.0%", "60.0%", "Cart.Total")]
    page.click_row("Cart.Total")
    assert re.fullmatch(r".* Total, 6 s \(60.0%\), .* Self, .* 1 s \(10.0%\).", page.text("notes"))
    assert page.at(0, 0.5) == ("Shop!Cart.Total", "6 s (60.0%) · managed")
    page.click_row("Tax.Rate")
    assert page.at(1, 0.3) == ("Shop!Cart.Total", "4 s (40.0%) · managed")
    assert page.at(2, 0.8) == ("Shop!Order.Send", "3 s (30.0%) · managed")
    page.choose("lists", "Total")
    assert ("0.0%", "30.0%", "Order.Send") in page.rows()  # recursion counts once
    page.element("reset").click()
    page.element("callers").click()
    assert [page.at(1, across)[0] for across in (0.3, 0.8, 0.95)] == ["Shop!Tax.Rate", "memcpy", "Shop!Cart.Total"]


def test_unnamed_code_counts_for_the_marker_above_it(show):
    page = show([Sample(("Main", "[garbage collector]", "libcoreclr.so+0x10"), 3), Sample(("Main", "libc.so+0x20"), 1)])
    assert page.rows() == [("75.0%", "75.0%", "[garbage collector]"), ("25.0%", "25.0%", "libc.so+0x20")]


@pytest.mark.parametrize("width", [900, 360])
def test_a_narrow_window_has_the_list_and_whole_names(show, width):
    page = show([Sample(("main", GENERIC), SECOND)])
    resize(page.browser, width, 800)
    page.settle()
    page.zoom(2, 0.5)
    label = page.browser.find_element("css selector", "#hottest span")
    assert label.text == re.sub(r"System.Linq!|Shop.Orders.Model.", "", GENERIC)
    assert page.element("name").text == GENERIC
    for shown in (label, page.element("name"), page.browser.find_element("tag name", "html")):
        assert page.run("const [e] = arguments; return e.scrollWidth <= e.clientWidth "
                        "&& e.getBoundingClientRect().right <= innerWidth", shown)


def test_a_long_name_can_be_selected_and_copied(show):
    def pasted():
        page.fill("search", Keys.CONTROL + "v")
        return page.element("search").get_property("value")

    page = show([Sample(("main", GENERIC), SECOND)])
    page.zoom(2, 0.5)
    page.element("name").click()
    assert page.run("return getSelection().toString()") == GENERIC
    page.element("copy").click()
    assert pasted() == GENERIC
    page.element("graph").send_keys(Keys.UP, Keys.CONTROL + "c")
    assert pasted() == "main"


def test_hot_lines_and_inlined_frames(show):
    total = "Shop!Cart.Total at /src/Cart.cs:"
    page = show([Sample(("main", total + "12", "inline Shop!Tax.Rate at /src/Tax.cs:7"), 5 * SECOND),
                 Sample(("main", total + "12"), SECOND), Sample(("main", total + "15"), 3 * SECOND),
                 Sample(("main", "Shop!Tax.Rate at /src/Tax.cs:8"), SECOND)])
    assert page.at(2, 0.5) == ("Shop!Cart.Total", "9 s (90.0%) · self 4 s · managed · Cart.cs:12 and 1 more")
    assert page.at(3, 0.2) == ("Shop!Tax.Rate", "5 s (50.0%) · self 5 s · managed · Tax.cs:7 · inlined")
    assert page.at(2, 0.95) == ("Shop!Tax.Rate", "1 s (10.0%) · self 1 s · managed · Tax.cs:8")
    assert page.colour(3, 0.2) != page.colour(2, 0.95) and "inlined" in page.text("legend")
    page.zoom(2, 0.5)
    assert page.rows("lines") == [("10.0%", "60.0%", "Cart.cs:12"), ("30.0%", "30.0%", "Cart.cs:15")]
    page.choose("lists", "Lines")
    assert page.rows()[:2] == [("50.0%", "50.0%", "Tax.cs:7 Tax.Rate"), ("30.0%", "30.0%", "Cart.cs:15 Cart.Total")]


def test_generated_names_are_shown_as_in_the_source(show):
    page = show([Sample(("Shop!Cart.Save", "Start", "Shop!Cart.<Save>d__3.MoveNext"), SECOND),
                 Sample(("Shop!Cart.<Save>d__3.MoveNext",), SECOND), Sample(("Other",), 2 * SECOND)])
    assert ("50.0%", "50.0%", "Cart.Save") in page.rows()
    assert page.search("d__3") == page.search("cart.save") == "Matched 2 s (50.0%)"


@everywhere
def test_dragging_over_a_stall_shows_its_cause(show, arch):
    page = show(MINUTE, arch=arch, seconds=60, pauses=[(10, 0.05), (30.5, 0.25), (31, 0.125)])
    assert page.rows()[0] == ("88.2%", "88.2%", "Cart.Total") and page.text("pauses") == "3 GC pauses, 425 ms"
    assert [page.pixel("strip", seconds / 60, 10)[3] > 0 for seconds in (29, 31, 33)] == [False, True, False]
    assert [page.pixel("strip", seconds / 60, 48)[3] > 0 for seconds in (20, 30.6)] == [False, True]
    page.drag(32 / 60, 30 / 60)
    ends = [float(page.element(end).get_property("value")) for end in ("from", "to")]
    assert ends == pytest.approx([30, 32], abs=0.15)
    assert page.rows()[0][2] == "Cache.Rebuild" and page.at(2, 0.1)[0] == "Shop!Cache.Rebuild"
    page.fill("from", "30" + Keys.ENTER)
    page.fill("to", "32" + Keys.ENTER)
    assert page.rows() == [("80.0%", "80.0%", "Cache.Rebuild"), ("20.0%", "20.0%", "Cart.Total")]
    assert (page.text("total"), page.text("pauses")) == ("cpu, over 60 s: 2.5 s selected", "2 GC pauses, 375 ms")
    page.drag(0.2, 0.2)
    assert page.rows()[0][2] == "Cart.Total"
    Select(page.element("thread")).select_by_visible_text("Timer")
    assert page.rows() == [("100.0%", "100.0%", "Cache.Rebuild")]


def test_wall_time_names_the_application_and_leaves_idle_threads_out(show):
    page = show([Sample(("start_thread", "futex_wait"), 10 * SECOND, 0, 10),
                 Sample(("start_thread", "Shop!Stock.Ask", "System.Threading!Thread.Sleep", "futex_wait"),
                        4 * SECOND, 4, 4)], kind=("wall", "nanoseconds"), seconds=10)
    assert page.rows() == [("100.0%", "100.0%", "Stock.Ask")]
    assert page.text("notes") == "Idle threads are left out: 10 s."
    page.fill("from", "7" + Keys.ENTER)
    assert page.text("total") == "wall, over 10 s: 1 s selected"
    page.element("idle").click()
    assert page.text("total") == "wall, over 10 s: 4 s selected" and page.rows() == [("25.0%", "25.0%", "Stock.Ask")]


def test_a_comparison_is_coloured_and_normalised(show, tmp_path):
    """The base ran for half as long, so its values count double, and its library was in another directory."""
    def samples(**seconds):
        return [Sample(("main", name), round(value * SECOND)) for name, value in seconds.items()]

    base = write_profile(tmp_path / "base.pb", samples(Grown=1, Same=1.5, Shrunk=2, Gone=0.5), seconds=10)
    base.write_bytes(base.read_bytes().replace(b"/lib/", b"/old/"))
    page = show(samples(Grown=5, Same=3, Shrunk=2), "--base", base, seconds=20)
    assert "10 s → 10 s" in page.text("total") and "scaled" in page.text("notes")
    assert page.at(2, 0.2) == ("Grown", "2 s → 5 s, +3 s (+30.0%) · self 2 s → 5 s · managed")
    grown, same, shrunk = (page.colour(2, across) for across in (0.2, 0.7, 0.9))
    assert grown[0] > grown[2] + 50 and same[0] == same[2] and shrunk[2] > shrunk[0] + 50
    assert [(own, name) for own, _, name in page.rows()] == [("+30.0%", "Grown"), ("-20.0%", "Shrunk"),
                                                             ("-10.0%", "Gone")]
    page.choose("widths", "Before")
    assert page.at(2, 0.95) == ("Gone", "1 s → 0, -1 s (-10.0%) · self 1 s → 0 · managed")


def test_too_many_stacks_are_merged_and_it_says_so(show):
    """Every stack is Main, one of 500 callers, one of 500 more, and one of two methods."""
    rare = (Sample(("Main", f"Outer{n // 500}", f"Inner{n % 500}", "Hot" if n % 4 else "Warm"), 1)
            for n in range(250_000))
    page = show([*rare, Sample(("Main", "Outer7", "Big", "Leaf"), 150_000)], kind=("events", "count"))
    assert page.text("total") == "events: 400,000 in 250,001 distinct stacks"
    assert "are merged: [merged] replaces some frames in 62.5% of the total" in page.text("notes")
    assert [(own, name) for own, _, name in page.rows()] == [("46.9%", "Hot"), ("37.5%", "Leaf"), ("15.6%", "Warm")]
    assert [page.at(row, 0.1)[0] for row in range(1, 5)] == ["Main", "Outer7", "Big", "Leaf"]
    assert page.at(2, 0.1)[1].startswith("150,500 (")


@pytest.mark.parametrize("count", [100_000, 1_000_000])
def test_large_profiles_keep_their_totals(show, tmp_path, count):
    only_in_a_thorough_run("makes up a large profile")
    own, paths = Counter(), Counter()

    def counted():
        for sample in distinct_stacks(count, 600, range(15, 35)):
            own[re.search(r"!(\S+)", sample.frames[-1])[1]] += 100 / count
            paths[tuple(frame.split()[0] for frame in sample.frames[:2])] += 100 / count
            yield sample

    page = show(counted(), seconds=600)
    assert ("merged" in page.text("notes")) == (count > 100_000) and f"{count:,} distinct" in page.text("total")
    assert (tmp_path / "out.html").stat().st_size < 20e6
    assert all(percentage(share) == pytest.approx(own[name], abs=0.051)
               for share, _, name in page.rows() if name != "[merged]")
    (first, _), (second, numbers) = page.at(1, 0.1), page.at(2, 0.1)
    assert percentage(numbers) == pytest.approx(paths[first, second], abs=0.051)


@pytest.mark.parametrize("seconds", [5, 60])
def test_a_real_services_stall_in_each_type_of_profile(visit, tmp_path, seconds):
    """Requests use three seconds of CPU time. Once, another thread works for two, and holds their lock."""
    if seconds == 60:
        only_in_a_thorough_run("takes a minute")
    result = jitunwind("record", "-t", "cpu,wall", "-o", "run.html", "-o", "run.pb.gz",
                       app("totals", HOST, 10) / "totals", "stall", seconds, cwd=tmp_path, **loader_settings(HOST))
    saved = parse((tmp_path / "run-cpu.pb.gz").read_bytes())
    said = dict(re.findall(r"^stall\.(\w+) (\d+)", result.stdout, re.M))
    start, end = ((int(said[edge]) - saved.time_nanos) / saved.duration_nanos for edge in ("start", "end"))
    page = visit(tmp_path / "run.html")
    assert page.text("total").startswith("cpu, over") and page.rows()[0][2] == "Timed.HandleRequest"
    page.drag(start, end)
    assert page.rows()[0][2] == "Timed.RebuildIndex"
    page.choose("types", "wall")
    assert page.focus() == "wall"
    page.browser.refresh()
    assert re.fullmatch("wall, over .* selected", page.text("total"))
    assert {name for _, _, name in page.rows()[:2]} == {"Timed.RebuildIndex", "Timed.Stall"}


@everywhere
def test_the_agent_writes_it_too(visit, tmp_path, arch):
    only_if_thorough(arch)
    result = run(command("scenarios", arch, 10, ["spin", 300], {"JITUNWIND_OUTPUT": tmp_path / "cpu.html"}))
    assert (result.returncode, result.stderr) == (3, "")
    assert visit(tmp_path / "cpu.html").search(SPIN).startswith("Matched")
