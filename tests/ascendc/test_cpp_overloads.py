"""Every generated overload of the vector chapters is reachable, and C++ hears of what its compiler would let pass."""

import numpy as np
import pytest

import aicore_sim as sim

pytestmark = pytest.mark.filterwarnings("ignore::aicore_sim.KernelWarning")

TENSORS = """LocalMemAllocator<> ub; auto a = ub.Alloc<float>(20480), b = ub.Alloc<float>(1024); \
auto h = ub.Alloc<half>(1024); auto i = ub.Alloc<int32_t>(1024); auto bits = ub.Alloc<uint8_t>(1024); \
uint64_t words[] = {255, 0}; const uint64_t fixed[] = {255, 0}; uint32_t wide = 320;"""
REPEATS = ("64, 1", "words, 1", "fixed, 1")
UNARY, BINARY = "{1, 1, 8, 8}", "{1, 1, 1, 8, 8, 8}"


def forms(head, strides):
    return [f"{head}, 64)", *(f"{head}, {repeats}, {strides})" for repeats in REPEATS)]


ON_BOTH = [
    *(call for name in ("Abs", "Exp", "Sqrt", "Relu<float, true>") for call in forms(f"{name}(a, b", UNARY)),
    *(call for name in ("Add", "Div", "MulAddDst", "Mul<float, true>") for call in forms(f"{name}(a, b, b", BINARY)),
    *(call for name in ("Adds", "LeakyRelu", "Axpy") for call in forms(f"{name}(a, b, 2.0f", UNARY)),
    *forms("Muls<float>(a, b, 2", UNARY),
    *forms("ShiftRight(i, i, 1", UNARY),
    *forms("Cast(h, a, RoundMode::CAST_NONE", "{1, 1, 4, 8}"),
    *forms("Compare(bits, a, b, CMPMODE::LT", BINARY),
    *forms("CompareScalar<float, uint8_t>(bits, a, 0, CMPMODE::LT", UNARY),
    *forms("Select(a, bits, b, b, SELMODE::VSEL_TENSOR_TENSOR_MODE", BINARY),
    *forms("Select(a, bits, b, 1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE", BINARY),
    *forms("Duplicate<half>(h, 1.0f", "1, 8"),
    *forms("CreateVecIndex(i, 0", "1, 8"),
    *forms("ReduceMax(b, a, b[64]", "8"),
    "ShiftRight(i, i, 1, 64, 1, {1, 1, 8, 8}, true)",
    "Select<float, uint8_t, false>(a, bits, b, b, SELMODE::VSEL_CMPMASK_SPR, 64)",
    "WholeReduceSum<float, false>(b, a, MASK_PLACEHOLDER, 1, 1, 1, 8)",
    "ReduceRepeat<ReduceType::MAX, float, float, true>(b, a, 64, 1, 1, 1, 8)",
    "vcmax((__ubuf__ float*)b.GetPhyAddr(), (__ubuf__ float*)a.GetPhyAddr(), 1, 1, 1, 8, Order_t::ONLY_VALUE)",
    "__ubuf__ half* rows[16]; for (int n = 0; n < 16; ++n) rows[n] = (__ubuf__ half*)h.GetPhyAddr() + 16 * n; "
    "TransDataTo5HDImpl(rows, rows, TransDataTo5HDParams{})",
    "void (*f)(const LocalTensor<float>&, const LocalTensor<float>&, const LocalTensor<float>&, uint64_t[], uint8_t, "
    "const BinaryRepeatParams&) = Sub; f(a, b, b, words, 1, {})",
    "void (*g)(const LocalTensor<float>&, const LocalTensor<float>&, const float&, const int32_t&) = Adds<float>; "
    "g(a, b, 1, 64)",
]
ON_3510 = [
    *forms("Subs(a, 2.0f, b", UNARY),
    *forms("Maxs(a, b, b[8]", UNARY),
    *forms("Adds(h, h, 1.0f", UNARY),
    *forms("CompareScalar<uint8_t>(bits, a, 1.0f, CMPMODE::GE", UNARY),
    "static constexpr BinaryConfig first = {0}; Divs<BinaryDefaultType, true, first>(a, b, b, 64)",
    "static constexpr ExpConfig exact = {ExpAlgo::PRECISION_1ULP_FTZ_FALSE}; Exp<float, exact>(a, b, 64)",
    "Reciprocal(a.ReinterpretCast<int64_t>(), b.ReinterpretCast<int64_t>(), 32)",
    "Abs(a, b.ReinterpretCast<complex64>(), 64)",
    "ShiftLeft(i, i, i, 64)",
    "MulsCast(h, 2.0f, a, 64)",
    "Duplicate(a, b, 64)",
]


def errors_by_line(kernel, calls, chip, before=""):
    """Run one call to a line, and give the messages of each call that has errors."""
    body = "\n".join([TENSORS, *(f"{call};" for call in calls)])
    run = sim.launch(kernel("GM_ADDR x", body, before), np.zeros(8), chip=chip)
    assert run.complete
    return {calls[found.locations[0][1] - 4]: found.message for found in run.errors if found.code != "undefined"}, run


@pytest.mark.parametrize(("chip", "calls"), [("910b1", ON_BOTH), ("950pr", ON_BOTH + ON_3510)], ids=["2201", "3510"])
def test_each_form_compiles_and_issues_its_instruction(kernel, chip, calls):
    errors, run = errors_by_line(kernel, calls, chip)
    assert not errors
    assert {run.sites[site][1] - 4 for site in run.events.site} >= set(range(len(calls)))


def test_a_scalar_of_another_type_is_an_error_unless_the_type_is_named(kernel):
    refused = ["Duplicate(h, 1.0f, 64)", "Adds(a, b, 1, 64)", "CompareScalar(bits, a, 0.5, CMPMODE::LT, 64)"]
    errors, _ = errors_by_line(kernel, [*refused, "Duplicate<half>(h, 1.0f, 64)", "Adds(h, h, half(1), 64)"], "910b1")
    assert list(errors) == refused
    assert "holds float16, and its scalar is float32" in errors[refused[0]]
    assert "Duplicate<T>" in errors[refused[0]]


HELPERS = """
__aicore__ inline void Fill(LocalTensor<float>& t, uint8_t times) { Duplicate(t, 1.0f, 64, times, 1, 8); }"""
CUT = {
    "Duplicate(a, 1.0f, 64, wide, 1, 8)": "is 320",
    "Abs(a, a, 64, static_cast<uint8_t>(wide + 1), {})": "is 321",
    "Abs(a, a, 64, (uint8_t)(wide + 2), {})": "is 322",
    "uint8_t kept = wide + 3; Abs(a, a, 64, kept, {})": "is 323",
    "auto made = uint8_t(wide + 4); uint8_t copied; copied = made; Abs(a, a, 64, copied, {})": "is 324",
    "Abs(a, a, 64, 2, {1, 1, wide - 48, 16})": "is 272, and dstRepStride has 8 bits",
    "UnaryRepeatParams p; p.srcRepStride = wide - 56; Abs(a, a, 64, 2, p)": "is 264, and srcRepStride",
    "BinaryRepeatParams q{1, 1, (uint8_t)(wide - 63), 8, 8, 8}; auto r = q; Add(a, a, a, 64, 1, r)": "is 257",
    "Mul(a, a, b, 8, 2, {1, 1, 0, 8, 8, (uint8_t)(wide + 192)})": "is 512, and src1RepStride",
    "BinaryRepeatParams s; s = {1, 1, 1, 8, 8, wide}; s.dstBlkStride = (uint8_t)1; Add(b, b, a, 8, 2, s)": "is 320",
}
HARMLESS = [
    "uint8_t row = wide + 192; Mul(a, a, b, 64, 1, {1, 1, 0, row, (uint8_t)(wide + 192), 1})",
    "Abs(a, a, 64, 1, {1, 1, wide, wide})",
    "p.srcRepStride = 8; Abs(a, a, 64, 2, p)",
    "uint8_t unused = wide - 64; if (wide < 256) Abs(a, a, 64, 2, {1, 1, 8, unused}); Abs(a, b, 64, 2, {1, 1, 8, 0})",
    "Duplicate(bits, (uint8_t)wide, 32); Abs(a, a, 64, 64, {})",
    "constexpr uint8_t few = 2; constexpr UnaryRepeatParams c{1, 1, (uint8_t)8, few * 4}; Abs(a, a, 64, few, c)",
]


def test_a_value_that_is_cut_on_its_way_to_a_field_is_named_at_the_call(kernel):
    errors, _ = errors_by_line(kernel, [*CUT, *HARMLESS], "950pr")
    assert list(errors) == list(CUT)
    assert [call for call, words in CUT.items() if words not in errors[call]] == []


def test_a_cut_in_the_users_own_parameter_is_followed_and_the_run_goes_on_as_the_chip_would(kernel):
    body = f"""{TENSORS} GlobalTensor<float> out; out.SetGlobalBuffer(x); Duplicate(a, 0.0f, 20480); Fill(a, wide);
        PipeBarrier<PIPE_ALL>(); DataCopy(out, a, 20480);"""
    result = np.zeros(20480, np.float32)
    (error,) = sim.launch(kernel("__gm__ float* x", body, HELPERS), result).errors
    assert "the repeat count is 320" in error.message
    assert "the chip sees 64" in error.message
    np.testing.assert_array_equal(result, np.arange(20480) < 64 * 64)


def test_a_config_keeps_subnormals_or_says_which_source_is_the_scalar(kernel):
    body = f"""{TENSORS} GlobalTensor<float> out; out.SetGlobalBuffer(x);
        static constexpr ExpConfig exact = {{ExpAlgo::PRECISION_1ULP_FTZ_FALSE}};
        static constexpr BinaryConfig first = {{0}};
        CreateVecIndex(b, -100.0f, 16); Exp(a, b, 8); Exp<float, exact>(a[8], b, 8);
        Subs(a[16], b, b[8], 8); Subs<BinaryDefaultType, true, first>(a[24], b, b[8], 8);
        PipeBarrier<PIPE_ALL>(); DataCopy(out, a, 32);"""
    result, steps = np.ones((4, 8), np.float32), np.arange(8)
    sim.launch(kernel("__gm__ float* x", body), result, chip="950pr")
    np.testing.assert_array_equal(result, [0 * steps, np.exp(steps - 100.0).astype(np.float32), steps - 8, -8 - steps])
