"""The worked examples of single instructions, most of them printed in the vendor's manual."""

import ml_dtypes
import numpy as np
import pytest
from core_kit import CHIPS, launch, local, on_chip

from aicore_sim import asc

KEPT = 77  # what the destination holds beforehand


def dtype_of(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def array(values, dtype):
    return np.array([float(value) if isinstance(value, str) else value for value in values]).astype(dtype)


def cast(case, variant, dst, src):
    asc.cast(dst, src, asc.RoundMode[variant], len(case["inputs"]["src"]))


def add(case, variant, dst, a, b):
    p = case["params"]
    strides = [p[f"{name}{kind}Stride"] for kind in ("Blk", "Rep") for name in ("dst", "src0", "src1")]
    asc.add(dst, a, b, p["mask"], p["repeatTime"], asc.BinaryRepeatParams(*strides))


def adds(case, variant, dst, src):
    p = case["params"]
    if "repeatTime" not in p:
        asc.adds(dst, src, p["scalar"], len(case["inputs"]["src"]))
        return
    strides = asc.UnaryRepeatParams(*(p[f"{name}{kind}Stride"] for kind in ("Blk", "Rep") for name in ("dst", "src")))
    if "count" in p:
        asc.set_mask_count()
        asc.set_vector_mask(p["count"], dtype=asc.half, mode=asc.MaskMode.COUNTER)
    asc.adds(dst, src, p["scalar"], p.get("mask", 0), p["repeatTime"], strides, is_set_mask="count" not in p)


def reduce(case, variant, dst, src):
    p, name = case["params"], case["api"].split()[0]
    strides = p["dstRepStride"], p["srcBlkStride"], p["srcRepStride"]
    if name == "WholeReduceMax":
        asc.whole_reduce_max(dst, src, p["mask"], p["repeatTime"], *strides, order=asc.ReduceOrder[variant])
    elif name == "WholeReduceSum":
        asc.whole_reduce_sum(dst, src, p["mask"], p["repeatTime"], *strides)
    else:
        calls = {"BlockReduceSum": asc.block_reduce_sum, "BlockReduceMax": asc.block_reduce_max}
        calls.get(name, asc.pair_reduce_sum)(dst, src, p["repeatTime"], p["mask"], *strides)


def brcb(case, variant, dst, src):
    p = case["params"]
    asc.brcb(dst, src, p["repeatTime"], asc.BrcbRepeatParams(p["dstBlkStride"], p["dstRepStride"]))


def gather_mask(case, variant, dst, src):
    p = case["params"]
    params = asc.GatherMaskParams(p["src0BlockStride"], p["repeatTimes"], p["src0RepeatStride"], p["src1RepeatStride"])
    assert (
        asc.gather_mask(dst, src, p["src1Pattern"], p["reduceMode"], p["mask"], params) == case["expected"]["rsvdCnt"]
    )


def compare(case, variant, dst, a, b):
    p = case["params"]
    form = (p["count"],) if "count" in p else (p["mask"], p["repeatTime"], asc.BinaryRepeatParams())
    asc.compare(dst, a, b, asc.CMPMODE[p.get("mode", variant)], *form)


def select(case, variant, dst, a, b, bits):
    asc.select(dst, bits, a, b, asc.SelMode[variant], case["params"]["count"])


def register_cast(case, variant, dst, src):
    reg = asc.reg
    with reg.scope():
        wide, narrow, mask = reg.RegTensor(asc.float32), reg.RegTensor(asc.half), reg.create_mask(asc.half)
        reg.load_align(wide, reg.pointer(src))
        reg.cast(narrow, wide, mask, reg.CastTrait(layout=reg.RegLayout.ONE, round_mode=asc.RoundMode.CAST_RINT))
        reg.store_align(reg.pointer(dst), narrow, mask)


CALLS = {
    "Cast": cast,
    "Add": add,
    "Adds": adds,
    "Brcb": brcb,
    "GatherMask": gather_mask,
    "Compare": compare,
    "Select": select,
    "Reg::Cast": register_cast,
} | dict.fromkeys(("WholeReduceMax", "WholeReduceSum", "BlockReduceSum", "BlockReduceMax", "PairReduceSum"), reduce)


def compute(case, variant, chip, size):
    source, _, target = case["dtype"].partition("->")
    inputs = [array(values, "uint8" if name == "selMask" else source) for name, values in case["inputs"].items()]

    def body(*tensors):
        asc.set_saturation(variant.endswith("saturating"))
        CALLS[case["api"].split()[0]](case, variant, *tensors)

    result, _ = on_chip(body, np.full(size + 256, KEPT, dtype_of(target or source)), *inputs, chip=chip)
    return result.view(np.uint16) if "outputView" in case["params"] else result


def copy(case, variant, chip, size):
    p, src = case["params"], array(case["inputs"]["src"], case["dtype"])
    result = np.full(size + 256, KEPT, src.dtype)

    def body(out, source):
        tensor, storing = local(src.dtype, 0), case["api"].endswith("GM")
        asc.data_copy(tensor, source if storing else out, src.size if storing else result.size)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        if "count" in p:
            asc.data_copy(tensor, source, p["count"])
        elif "srcGap" in p:
            asc.data_copy(tensor, source, asc.DataCopyParams(p["blockCount"], p["blockLen"], p["srcGap"], p["dstGap"]))
        else:
            rows = asc.DataCopyExtParams(p["blockCount"], p["blockLen"], p["srcStride"], p["dstStride"])
            if storing:
                asc.data_copy_pad(out, tensor, rows)
                return
            sides = p["variants"][variant]
            padding = asc.DataCopyPadParams(p["isPad"], sides["leftPadding"], sides["rightPadding"], p["paddingValue"])
            asc.data_copy_pad(tensor, source, rows, padding)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(out, tensor, result.size)

    launch(body, result, src, chip=chip)
    return result


@pytest.mark.parametrize("arch", CHIPS)
def test_every_instruction_case(golden_cases, arch):
    operators = ("LogSoftMax", "Atanh", "AbsExtend", "CpuSoftmaxKernel", "ArgMaxV2")  # tests/programs has these
    checked = 0
    for case in golden_cases.values():
        if case["api"] in operators or arch not in map(str, case["arch"]):
            continue
        for key, expected in case["expected"].items():
            variant, _, only = key.partition("@")
            if only not in ("", arch) or variant == "rsvdCnt":
                continue
            if (variant, arch) == ("no_padding", "3510"):  # the case itself says that the filler is in doubt there
                expected = expected[:20]
            result = (copy if case["api"].startswith("DataCopy") else compute)(
                case, variant, CHIPS[arch], len(expected)
            )
            wanted = array([KEPT if value is None else value for value in expected], result.dtype)
            np.testing.assert_array_equal(
                result[: len(wanted)].astype(float), wanted.astype(float), f"{case['id']} {key}"
            )
            checked += 1
    assert checked >= 60
