"""The table of supported calls is current, and covers the names that real kernels use most."""

from pathlib import Path

from aicore_sim import asc
from aicore_sim.frontends import supported_calls

ROOT = Path(__file__).parents[2]
RANKING = Path(__file__).with_name("most_used_calls.txt")  # in the public operator libraries, most used first
# These are no calls in Python, but a statement, a constant, a loop and a class.
OTHERWISE = {"assert", "ascendc_assert", "GetVecLen", "Reg::CreateAddrReg", "ListTensorDesc"}


def test_the_page_is_current():
    written = (ROOT / "docs" / "supported-calls.md").read_text(encoding="utf-8")
    assert written == supported_calls.page(), "python -m aicore_sim.frontends.supported_calls > docs/supported-calls.md"


def test_the_150_most_used_basic_and_register_names_exist_in_both_languages():
    names = RANKING.read_text(encoding="utf-8").split()
    known = {
        prefix + name
        for prefix, module in (("", asc), ("Reg::", asc.reg))
        for declaration in supported_calls.declarations(module).values()
        for name in supported_calls.spellings(declaration)
    }
    known |= {
        name for each in supported_calls.declarations(asc.reg).values() for name in supported_calls.spellings(each)
    }
    assert len(names) == 150
    assert [name for name in names if name not in known | OTHERWISE] == []
