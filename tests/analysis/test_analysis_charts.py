import dataclasses
from xml.etree import ElementTree

import numpy as np
import planted_kernels as kernels
import pytest
from matplotlib.colors import to_rgb

from aicore_sim import analysis
from aicore_sim.analysis.charts import style
from aicore_sim.analysis.charts.catalogue import CHARTS


def words(figure):
    return " ".join(artist.get_text() for artist in figure.findobj(lambda artist: hasattr(artist, "get_text")))


def test_every_chart_takes_every_sort_of_run(any_run):
    for draw in CHARTS.values():
        assert any_run.name in words(draw(any_run, None))


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_formats(example, tmp_path, suffix, magic):
    analysis.plot_utilisation(example("queues"), tmp_path / f"chart.{suffix}")
    assert (tmp_path / f"chart.{suffix}").read_bytes().startswith(magic)


@pytest.mark.parametrize("tiles", [4, 150])
def test_a_lane_is_as_full_as_its_pipe_is_busy(tiles):
    """With 4 tiles the lane is drawn bar by bar, and with 150 as shares."""
    run = kernels.run_tiled(tiles=tiles, buffers=1, values=False, checks=False)
    figure = analysis.plot_timeline(run, window=(0, run.cycles))
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1, :, :3] / 255
    (left, top), (right, bottom) = figure.axes[0].transData.transform([(0, 1.6), (run.cycles, 2.4)]).round().astype(int)
    blue = np.abs(pixels[bottom:top, left:right] - to_rgb(style.PIPE_COLOURS[2])).max(axis=2) < 0.25
    assert blue.mean() == pytest.approx(analysis.utilisation(run).set_index("pipe")["ratio"]["MTE2"], abs=0.06)


def test_the_drawing_does_not_grow_with_the_run():
    small, large = (kernels.run_tiled(tile=64, tiles=n, values=False, checks=False) for n in (150, 600))
    assert len(analysis.plot_timeline(large).findobj()) < 1.2 * len(analysis.plot_timeline(small).findobj())


def test_charts_name_causes_and_lines(example):
    assert "flag: waits for MTE2" in words(analysis.plot_timeline(example("queues")))
    for draw in (analysis.plot_stalls, analysis.plot_banks):
        assert f"planted_kernels.py:{kernels.line_of('strided')[1]}" in words(draw(example("queues")))
    assert "b takes" in words(analysis.plot_comparison(example("queues"), example("registers")))


def test_the_roofline_point():
    run = kernels.run_tiled(tiles=2)
    (point,) = [line for line in analysis.plot_roofline(run).axes[0].lines if line.get_marker() == "o"]
    # Three instructions on each element, which is loaded and stored as four bytes.
    assert point.get_xydata()[0] == pytest.approx([3 / 8, 3 * 8192 / run.time_us / 1000])


def test_a_name_stays_text(example, tmp_path):
    analysis.plot_roofline(
        dataclasses.replace(example("queues"), name="$\\bad{$ <b>--> 核\x00"), tmp_path / "chart.svg"
    )
    assert ElementTree.parse(tmp_path / "chart.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "chart.jpg"}, r"\.png, \.svg or \.pdf"),
        ({"cores": [3]}, "no core 3"),
        ({"window": (9, 2)}, "holds none"),
    ],
)
def test_bad_requests(example, options, message):
    with pytest.raises(ValueError, match=message):
        analysis.plot_timeline(example("queues"), **options)
