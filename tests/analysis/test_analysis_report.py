"""Use report.html as a reader would, in headless Chromium. What the page says is held to the tables."""

import dataclasses
import re
import shutil

import planted_kernels as kernels
import pytest
from planted_kernels import line_of

from aicore_sim import analysis
from aicore_sim.analysis.report import page as report
from aicore_sim.analysis.report import payload
from aicore_sim.analysis.verdicts import Verdict
from aicore_sim.record.finding import Finding

GUTTER, LANE_MIDDLES = 104, {"S": 40, "V": 72, "MTE2": 104, "MTE3": 136}  # pixels
MARKUP = "</td></script><script>document.title='ran'</script><img src=x onerror=alert(1)>{{ 7 * 7 }}"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


class Reader:
    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def press(self, *keys):
        for key in keys:
            self.page.press("#lanes", key)
        self.settle()

    def text(self, selector="#details"):
        self.settle()
        return self.page.inner_text(selector)

    def window(self):
        return [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", self.text("#window"))[:2]]

    def spot(self, pipe, cycle):
        (first, last), width = self.window(), self.page.locator("#lanes").bounding_box()["width"] - GUTTER - 1
        return {"x": GUTTER + (cycle - first) / (last - first) * width, "y": LANE_MIDDLES[pipe]}

    def line(self, kind):
        return int(self.page.get_attribute(f".listing .{kind}", "id").split("-")[1])


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    """Opens a run's report. Any error in the page, and any request but for the page, fails the test."""
    problems, contexts = [], []

    def open_report(run, whole=False):
        if not whole:  # the charts and the verdict take most of the time
            monkeypatch.setattr(report, "CHARTS", {})
        path = tmp_path / "report.html"
        analysis.write_report(run, path, None if whole else Verdict("V", run.cycles, run.cycles, "A headline."))
        contexts.append(browser.new_context(viewport={"width": 1400, "height": 900}))
        page = contexts[-1].new_page()
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or problems.append(r.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        return Reader(page)

    yield open_report
    for context in contexts:
        context.close()
    assert not problems


def rows_at(run, marker, core=0):
    return analysis.timeline(run).query(
        "core == @core and line == @line", local_dict={"core": core, "line": line_of(marker)[1]}
    )


def test_the_mouse(opened, example):
    run = example("queues")
    reader, load = opened(run), rows_at(run, "load").iloc[2]
    page, middle = reader.page, (load.start + load.end) / 2
    assert reader.window() == [0, run.cycles]

    page.hover("#lanes", position=reader.spot("MTE2", middle))
    tip = reader.text("#tip")
    assert f"data_copy on MTE2, {load.end - load.start:,} cycles" in tip
    assert "x[8192], 16 KiB" in tip and "loaded, 16 KiB" in tip
    page.mouse.wheel(0, -400)
    first, last = reader.window()
    assert first < middle < last and last - first < run.cycles / 3

    page.mouse.down()
    box = page.locator("#lanes").bounding_box()
    page.mouse.move(box["x"] + reader.spot("MTE2", middle)["x"] - 100, box["y"] + 100)
    page.mouse.up()
    assert reader.window()[0] == pytest.approx(first + (last - first) * 100 / (box["width"] - GUTTER), abs=9)

    # V waits for that load. A click on the wait goes to the load, and the source shows both.
    page.click("#lanes", position=reader.spot("V", load.end - 40))
    assert "V waits for MTE2" in reader.text() and f"{load.start:,} to {load.end:,}" in reader.text()
    assert (reader.line("waiting"), reader.line("current")) == (line_of("await load")[1], line_of("load")[1])
    page.click("#fit")
    first, last = reader.window()
    assert first < load.start < load.end < last < first + 2 * (load.end - load.start)
    page.click("#back")
    assert "data_copy on MTE2, " not in reader.text("#details h4")

    page.click("#overview", position={"x": GUTTER + 20, "y": 38})
    reader.settle()
    assert page.input_value("#core") == "2"
    page.click(f"#L0-{line_of('strided')[1]} .code")
    assert "bank-conflict" in reader.text() and "abs on V" in reader.text()
    assert page.locator("#buffers .used").all_inner_texts() == ["loaded", "done"]


def test_the_keyboard_walks_the_critical_path_across_cores(opened, example):
    run = example("cross-core")
    reader, path = opened(run), analysis.critical_path(run)
    for number, step in enumerate(path.itertuples(), 1):
        reader.press("]")
        assert re.search(rf"step {number} of {len(path)}: .* {step.cycles:,} cycles?\n", reader.text())
        assert reader.page.input_value("#core") == str(step.core)

    # Core 2 waits for core 0, which is late.
    reader.press("Escape", "PageDown", "PageDown", "ArrowRight", "ArrowUp")
    assert "S waits for other cores" in reader.text() and reader.page.input_value("#core") == "2"
    reader.press("Enter")
    assert reader.page.input_value("#core") == "0" and "5,000 cycles" in reader.text()
    reader.press("Backspace", "w", "w", "d")
    assert reader.page.input_value("#core") == "2" and reader.window()[0] > 0


def test_a_caller_selects_only_its_own_copies(opened):
    run = kernels.run_wrapped()
    reader = opened(run)
    reader.page.press(f"#L0-{line_of('long load')[1]} a", "Enter")
    assert "8 instructions" in reader.text() and reader.line("caller") == line_of("long load")[1]
    reader.press(*"p" * 8, "n")
    assert "y[8192]" in reader.text() and "called from" in reader.text()


def test_the_steps_of_a_register_function(opened, example):
    reader = opened(example("registers"))
    reader.page.click(f"#L0-{line_of('chain')[1]} .code")
    assert re.search(r"div float32 on compute \d", reader.text())
    first, last = reader.window()
    assert last - first < example("registers").cycles / 2


def test_a_large_run_is_summarised_and_says_so(opened, example, monkeypatch):
    monkeypatch.setattr(payload, "_CHUNK_ROWS", 1)
    monkeypatch.setattr(payload, "_MAX_CHUNK_ROWS", 40)
    monkeypatch.setattr(payload, "_MAX_BYTES", 1)
    run = example("queues")
    reader = opened(run)
    assert f"of {run.instructions} instructions, from the slowest 1 of 3 cores" in reader.text("#omitted")
    reader.press("]", "]", "]", "ArrowUp", ".", ".", "PageDown", "ArrowRight")
    assert "Core 1 is summarised" in reader.text() and "summarised from cycle 0" in reader.text("#window")


@pytest.mark.parametrize("name", ["deadlock", "aicpu", "waves"])
def test_every_key_on_odd_runs(opened, example, name):
    reader = opened(example(name))
    reader.press("ArrowRight", "Enter", "ArrowUp", "ArrowRight", "Enter", "f", "n", "[", "]", ".", "s", "PageUp", "0")
    assert reader.window() == [0, example(name).cycles]


def test_the_whole_page_and_users_text(opened, example, browser):
    run = example("queues")
    sources = {file: text.replace("# load", MARKUP) for file, text in run.sources.items()}
    findings = [Finding("race", "warning", MARKUP, (line_of("load"),))]
    hostile = dataclasses.replace(run, name=MARKUP, sources=sources, findings=findings, gm_names=[MARKUP] * 3)
    reader = opened(hostile, whole=True)
    page = reader.page
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    assert page.evaluate("[...document.links].every(link => document.getElementById(link.hash.slice(1)))")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    without_scripts = browser.new_page(java_script_enabled=False)
    without_scripts.goto(page.url)
    for shown in (page, without_scripts):
        text = shown.inner_text("body")
        assert text.count(MARKUP) == 5  # the heading, the finding, the listing, and two tensors
        assert "bank-conflict" in text and "The bound is" in text and shown.title().startswith(MARKUP)
        assert shown.is_visible("#lanes") == (shown is page) and shown.locator("img").count() == 6
    without_scripts.close()
    page.click("#findings + pre + p a")
    assert reader.text().count(MARKUP) == 2  # the line and the tensor


@pytest.mark.parametrize(("name", "words"), [("deadlock", "# never set"), ("empty", "issued no instructions")])
def test_the_report_of_a_failed_or_empty_run(example, tmp_path, name, words):
    analysis.write_report(example(name), tmp_path / "report.html")
    assert words in (tmp_path / "report.html").read_text("utf-8")
