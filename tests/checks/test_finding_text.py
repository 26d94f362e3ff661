"""How a finding names its callers, and how it looks in a notebook."""

import linecache

from check_kit import gm, launch, only, ramp, ub, zeros

from aicore_sim import asc
from aicore_sim.record.finding import FindingLog
from aicore_sim.record.sites import Sites


def load(x):
    asc.data_copy(ub(0), gm(x), 64)


def store(y, count=64):
    asc.data_copy(gm(y), ub(0), count)


def mark(location):
    return linecache.getline(*location).partition("# ")[2].strip()


def test_a_race_between_two_helpers_is_fixed_between_their_calls():
    @asc.jit
    def kernel(x, y):
        load(x)  # first
        store(y)  # second

    finding = only(launch(kernel, ramp(64), zeros(64)), "race")
    first, second = (stack[0] for stack in finding.stacks)
    assert (mark(first), mark(second)) == ("first", "second")
    assert finding.fix.endswith(f"between test_finding_text.py:{first[1]} and test_finding_text.py:{second[1]}")
    assert f"called from test_finding_text.py:{second[1]}" in finding.message


def test_one_fault_in_a_helper_is_one_finding_whoever_calls_it():
    @asc.jit
    def kernel(y):
        store(y, 3)
        store(y, 5)

    finding = only(launch(kernel, zeros(64)), "truncated-copy")
    assert (
        finding.count == 2 and f"also by way of test_finding_text.py:{finding.stacks[0][0][1] + 1}" in finding.message
    )


def test_a_notebook_shows_users_text_as_text():
    log = FindingLog(Sites())
    log.add("crash", "error", "a < b & <script>", [], core=0, detail="</pre><img src=x>")
    page = log.findings()[0]._repr_html_()
    assert "a &lt; b &amp; &lt;script&gt;" in page and "<img" not in page and page.count("</pre>") == 1


def test_only_names_of_the_api_are_respelt():
    log = FindingLog(Sites())
    log.spellings = {"data_copy": "DataCopy", "add": "Add"}
    log.add("bounds", "error", "data_copy reads x_scale", [], core=0, fix="add a data_copy before data_copy.cpp:3")
    assert log.findings()[0].message == "DataCopy reads x_scale\n  fix: add a DataCopy before data_copy.cpp:3"
