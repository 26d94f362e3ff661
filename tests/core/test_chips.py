import tomllib
from pathlib import Path

import msgspec
import pytest

from aicore_sim.chips import chip_names, load_chip, restore_chip
from aicore_sim.chips.text import decode_text

MINE = 'extends = "910b3"  # \u6211\u7684\n[core]\nclock = 1500\n'


def test_every_parameter_has_a_unit_and_a_source():
    assert {"310p", "610lite", "910", "910b1", "910b3", "950pr"} < set(chip_names())
    for chip in map(load_chip, chip_names()):
        for name, parameter in chip.parameters.items():
            assert parameter.unit and parameter.source
            chip.check_value(name, parameter.value)


# From the platform files in hicann/runtime. The 910B4 machines that were profiled run at 1650 MHz, not its 1500.
@pytest.mark.parametrize(
    ("soc", "family", "cores", "clock", "l2", "usable", "calibrated"),
    [
        ("Ascend910B1", "Ascend910B", 48, 1850, 192, 196352, True),
        ("Ascend910B2", "Ascend910B", 48, 1800, 192, 196352, False),
        ("Ascend910B4", "Ascend910B", 40, 1650, 96, 196352, True),
        ("Ascend910_9391", "Ascend910_93", 48, 1850, 192, 196352, False),
        ("Ascend910_9362", "Ascend910_93", 40, 1500, 168, 196352, False),
        ("Ascend950PR_9599", "Ascend950", 72, 1800, 128, 253952, False),
        ("Ascend950PR_9579", "Ascend950", 56, 1650, 128, 253952, False),
        ("Ascend950DT_9582", "Ascend950", 64, 1650, 128, 253952, False),
    ],
)
def test_the_vendors_names_work_in_any_case(soc, family, cores, clock, l2, usable, calibrated):
    chip = load_chip(soc)
    assert chip is load_chip(soc.lower()) is load_chip(soc.upper())
    assert (chip.soc, chip.short_soc, load_chip(family.lower()).short_soc) == (soc, family, family)
    assert (chip.cores, chip.clock_mhz, chip["l2.size"], chip.ub_usable) == (cores, clock, l2, usable)
    assert (chip.calibrated, bool(chip.derived_from)) == (calibrated, not calibrated)


@pytest.mark.parametrize(
    ("name", "value"), [("core.clock", 1_850_000_000), ("hbm.bandwidth", 1e-9), ("dma.miss_latency", 1e11)]
)
def test_a_value_out_of_range_is_refused_with_its_range(name, value):
    chip = load_chip("910b1")
    with pytest.raises(ValueError, match=f"{name} must be .* its range is .* {chip.parameters[name].unit}"):
        chip.replace({name: value})
    impossible = msgspec.structs.replace(chip.parameters[name], value=value)
    with pytest.raises(ValueError, match=name):
        restore_chip(msgspec.structs.replace(chip, parameters={name: impossible}))


@pytest.mark.parametrize("arch", ["2201", "3510"])
def test_a_file_with_every_key_of_the_first_release_loads(arch):
    path = Path(__file__).with_name(f"format1_{arch}.toml")
    chip, sections = load_chip(path), tomllib.loads(path.read_text())
    for section, table in sections.items():
        for key, value in table.items() if isinstance(table, dict) else ():
            for name, number in value.items() if isinstance(value, dict) else [("", value)]:
                assert chip[f"{section}.{key}.{name}".rstrip(".")] == number


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_text_is_read_as_it_was_saved(encoding):
    assert decode_text("a\r\n// \u6211\u7684\rb".encode(encoding)) == "a\n// \u6211\u7684\nb"
    assert decode_text(b"") == ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_users_file_lists_only_its_differences(tmp_path, encoding, newline):
    (tmp_path / "mine.toml").write_text(MINE, encoding=encoding, newline=newline)
    chip = load_chip(tmp_path / "mine.toml")
    assert (chip.name, chip.clock_mhz, chip.cores) == ("mine", 1500, 40)
    assert chip.parameters["core.clock"].status == "assumed"


def test_a_file_can_extend_its_neighbour(tmp_path):
    (tmp_path / "base.toml").write_text('format = 1\narch = "3510"\ncore.count = 8')
    (tmp_path / "top.toml").write_text('extends = "base.toml"\ncore.clock = { value = 900, unit = "MHz" }')
    chip = load_chip(tmp_path / "top.toml")
    assert (chip.arch, chip.cores, chip.clock_mhz) == ("3510", 8, 900)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (MINE.replace("clock", "clok"), "did you mean core.clock"),
        (MINE.replace("1500", "0"), "above zero"),
        (MINE.replace("1500", "nan"), "above zero"),
        (MINE.replace("1500", '"fast"'), "must be a number"),
        (MINE.replace("1500", '{ value = 1.5, unit = "GHz" }'), "counted in MHz"),
        (MINE.replace("clock = 1500", "count = 2.5"), "whole number"),
        (MINE.replace("910b3", "bad.toml"), "extends itself"),
        ("format = 2\n" + MINE, "upgrade"),
        ("clock = 1500\n" + MINE, "parameters go in sections"),
        ("[core", "bad.toml"),
        ("", "needs extends"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=words):
        load_chip(tmp_path / "bad.toml")
