"""NumPy integers as arguments, arguments of the wrong kind, and the calls that only 3510 has."""

import numpy as np
import pytest
from core_kit import codes, launch, local, on_chip, stops

from aicore_sim import asc

F32 = asc.float32


def test_narrow_numpy_integers_do_not_overflow():
    u8 = np.uint8

    def body(x, y):
        buffer = asc.TBuf()
        asc.TPipe().init_buffer(buffer, 1024)
        tile = buffer.get(F32, u8(128))
        assert tile.get_size() == 128
        asc.data_copy(tile, x, asc.DataCopyParams(u8(2), u8(8), u8(8), u8(0)))
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.mutex_lock(u8(1), asc.PipeID.PIPE_V)
        asc.add(tile, tile, tile, u8(64), u8(2), asc.BinaryRepeatParams(*map(u8, (1, 1, 1, 8, 8, 8))))
        asc.mutex_unlock(u8(1), asc.PipeID.PIPE_V)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(y, tile, u8(128))

    x, y = np.arange(192, dtype=np.float32), np.zeros(128, np.float32)
    assert codes(launch(body, x, y, chip="950pr")) == []
    assert np.array_equal(y, 2 * np.r_[x[:64], x[128:]])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x, _: asc.add(x, x, x, 64, 1, asc.UnaryRepeatParams()), "BinaryRepeatParams"),
        (lambda x, _: asc.abs(x, x, 64, 1, (1, 1, 8, 8)), "repeat parameters where it is given a tuple"),
        (lambda x, _: asc.adds(x, x, None, 64), "a number"),
        (lambda x, _: asc.compare(x, x, 1.0, asc.CMPMODE.LT, 64), "compare_scalar"),
        (lambda x, _: asc.compare_scalar(x, 1.0, 1.0, asc.CMPMODE.LT, 64), "must be a LocalTensor"),
        (lambda x, _: asc.reduce_sum(x, x, x), "reduction.*count"),
        (lambda x, _: asc.data_copy(x, np.ones(8), 8), "a tensor where it is given a NumPy array"),
        (lambda x, gm: asc.data_copy(x, gm, asc.DataCopyExtParams(1, 32)), "is for data_copy_pad"),
        (lambda x, gm: asc.data_copy(x, gm, 8, 1), "count or a DataCopyParams"),
        (lambda x, gm: asc.data_copy_pad(x, gm, 8), "DataCopyExtParams where it is given a int"),
        (lambda *_: asc.DataCopyPadExtParams(True, 0, 3, 0), "element type first"),
        (lambda _, gm: asc.TQue().enque(gm), "a LocalTensor where it is given a GlobalTensor"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(body, words):
    with pytest.raises(TypeError, match=words):
        launch(lambda gm: body(local(F32, 0, 64), gm), np.zeros(64, np.float32))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_mull_gives_both_words(dtype):
    a, b = np.random.default_rng(0).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 72)).astype(dtype)
    words, run = on_chip(lambda dst, x, y: asc.mull(dst, dst[72:], x, y, 72), np.r_[a, a], a, b, chip="950pr")
    products = [int(high) << 32 | int(low) % 2**32 for low, high in zip(words[:72], words[72:], strict=True)]
    assert products == [int(x) * int(y) for x, y in zip(a, b, strict=True)] and codes(run) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda dst, x, _: asc.muls_cast(dst, x, 0.5, 2),
        lambda dst, x, _: asc.muls_cast(dst, 0.5, x, 2),
        lambda dst, x, scalar: asc.muls_cast(dst, x, scalar[1:], 2),
        lambda dst, x, scalar: asc.muls_cast(dst, scalar[1:], x, 2, scalar_index=0),
    ],
)
def test_muls_cast_rounds_ties_away_from_zero(call):
    result, _ = on_chip(call, np.zeros(2, "f2"), np.array([4098, -4098], "f4"), np.array([9, 0.5], "f4"), chip="950pr")
    assert result.tolist() == [2050, -2050]


@pytest.mark.parametrize(("mode", "expected"), [("RINT", [2, -2]), ("ROUND", [3, -2]), ("TRUNC", [2, -1])])
def test_truncate(mode, expected):
    rounding = asc.RoundMode[f"CAST_{mode}"]
    result, _ = on_chip(lambda x: asc.truncate(x, x, 2, rounding), np.array([2.5, -1.75], "f2"), chip="950pr")
    assert result.tolist() == expected
    assert stops(lambda: asc.truncate(local(F32, 0), local(F32, 0), 2, rounding)).code == "unsupported"


def test_a_local_tensor_prints_and_saves_itself(tmp_path, capsys):
    def body(tensor):
        tensor.print(3)
        tensor.to_file(str(tmp_path / "tensor.bin"))

    x = np.arange(8, dtype=np.int32)
    on_chip(body, x)
    assert "[0, 1, 2]" in capsys.readouterr().out
    assert (tmp_path / "tensor.bin").read_bytes() == x.tobytes()
