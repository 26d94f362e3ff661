import pytest

from aicore_sim.chips import chip_names, load_chip

MINE = 'extends = "910b3"  # \u6211\u7684\n[core]\nclock = 1500\n'


def test_every_parameter_has_a_unit_and_a_source():
    assert chip_names() == ["310p", "610lite", "910", "910b1", "910b3", "950pr"]
    for name in chip_names():
        assert all(each.unit and each.source for each in load_chip(name).parameters.values())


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
