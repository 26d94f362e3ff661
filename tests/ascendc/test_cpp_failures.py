"""Whatever goes wrong, the user gets a short message with their line, and no process stays behind."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import aicore_sim as sim
from aicore_sim.frontends.ascendc import BuildError


def children(pid="self"):
    return [child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()]


def failure(probe, *args, **options):
    before = children()
    with pytest.raises(sim.KernelError) as caught:
        sim.launch(probe, *args, **options)
    assert children() == before
    assert len(str(caught.value)) < 500
    (error,) = caught.value.run.errors
    return error.code, error.locations[0][1], error.message


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("int x = 1 +;", "expected primary-expression"),
        ("int x = TILE;", "define it with -D TILE="),
        ("LocalTensor<half> a; LocalTensor<float> b; Add(a, a, b, 8);", "argument types are wrong"),
        ("TPipe pipe; int queue; pipe.InitBuffer(queue, 1, 32);", "non-class type"),
        ('#include "absent.h"', "add its folder with -I"),
    ],
)
def test_a_compile_error(kernel, line, words):
    with pytest.raises(BuildError, match=rf"(?s)kernel\.cpp:4: error: .*{words}") as caught:
        sim.launch(kernel("", f"int fine;\n{line}"))
    assert line in str(caught.value)
    assert len(str(caught.value).splitlines()) <= 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("LocalTensor<half> t; Mmad(t, t, t, {});", "Mmad is unsupported: the cube unit"),
        ("Reg::RegTensor<float> r;", "only on arch 3510"),
        ("int lane = threadIdx.x;", "threadIdx is unsupported: SIMT"),
        ("LocalTensor<half> t; AscendC::NoSuchCall(t, t, 8);", "AscendC::NoSuchCall is unsupported"),
        ("TPipe pipe; pipe.InitSpmBuffer(64);", "AscendC::TPipe::InitSpmBuffer is unsupported"),
        ("TPipe pipe; TBuf<TPosition::A1> l1; pipe.InitBuffer(l1, 64);", "A1"),
        ("KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);", "KERNEL_TYPE_MIX_AIC_1_2 is unsupported"),
    ],
)
def test_an_unsupported_api_is_named(kernel, line, words):
    code, number, message = failure(kernel("", f"int fine;\n{line}"))
    assert (code, number) == ("unsupported", 4)
    assert words in message


TROUBLE = """
    if (how == 0) *(volatile int*)nullptr = 1;
    if (how == 1) how = 5 / (how - 1);
    if (how == 2) for (;;) {}
    if (how == 3) ascendc_assert(how < 3, "how is %d", how);
    if (how == 4) for (;;) PipeBarrier<PIPE_ALL>();
    if (how == 5) for (TQue<TPosition::VECIN, 1> queue; !queue.HasTensorInQue();) {}
    if (how == 6) exit(3);
"""


@pytest.mark.parametrize(
    ("how", "code", "words"),
    [
        (0, "bounds", "invalid memory access"),
        (1, "crash", "division by zero"),
        (2, "deadlock", "endless loop"),
        (3, "crash", "how is 3"),
        (4, "deadlock", "limit of 2,000 instructions"),
        (5, "deadlock", "endless loop"),
        (6, "crash", "calls exit"),
    ],
)
def test_a_crash_or_an_endless_loop(source, build_cache, monkeypatch, how, code, words):
    if how == 1 and os.uname().machine != "x86_64":
        pytest.skip("only x86 traps on a division by zero")
    monkeypatch.setenv("AICORE_SIM_HANG_SECONDS", "0.3")
    path = build_cache / "trouble.cpp"  # one path, so one build
    path.write_text(f"using namespace AscendC; __global__ void trouble(int how) {{{TROUBLE}}}")
    found = failure(sim.load(path, "trouble"), how, cores=2, max_instructions=2000)
    assert found[:2] == (code, how + 2)
    assert words in found[2]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_kernel_ends_with_python(build_cache, ending):
    path = build_cache / "spin.cpp"
    path.write_text('__global__ void spin() { puts("spinning"); for (;;) {} }')
    script = f"import aicore_sim as sim; sim.launch(sim.load({str(path)!r}, 'spin'))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", script], **pipes) as python:
        assert python.stdout.readline() == b"spinning\n"
        started = children(python.pid)
        python.send_signal(ending)
        assert python.wait(8) == -ending
    assert started
    for _ in range(100):
        states = [Path(f"/proc/{pid}/cmdline") for pid in started]
        if not any(state.exists() and state.read_bytes() for state in states):
            return
        time.sleep(0.05)
    pytest.fail("a process was left behind")


def test_without_a_compiler_the_message_says_how_to_get_one(kernel, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BuildError, match="apt install g"):
        sim.launch(kernel("", ""))


def test_bad_arguments_to_load(source, tmp_path):
    path = source("")
    with pytest.raises(ValueError, match="no such file"):
        sim.load(tmp_path / "absent.cpp", "add")
    with pytest.raises(ValueError, match="not the name of a kernel"):
        sim.load(path, "add(); int x")
    with pytest.raises(ValueError, match="not a macro name"):
        sim.load(path, "add", {"A B": 1})
    with pytest.raises(ValueError, match="include folder"):
        sim.load(path, "add", include_dirs=[tmp_path / "absent"])
    path.write_bytes(b"\x7fELF\0\0")
    with pytest.raises(ValueError, match="binary file"):
        sim.load(path, "add")
