"""Print how long a first Ascend C build takes, against g++ on a small file. Both are CPU times, from this one run.

python benchmarks/first_build.py
"""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from aicore_sim.frontends.ascendc import run_program

SMALL = "#include <iostream>\n#include <vector>\nint main() { std::cout << std::vector<int>(3).size(); }\n"
PROGRAM = """
#include <iostream>
#include <vector>
#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;

__global__ __aicore__ void twice(__gm__ float* data) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(in, 1, 256);
    pipe.InitBuffer(out, 1, 256);
    GlobalTensor<float> gm;
    gm.SetGlobalBuffer(data);
    LocalTensor<float> x = in.AllocTensor<float>(), y = out.AllocTensor<float>();
    DataCopy(x, gm, 64);
    in.EnQue(x);
    x = in.DeQue<float>();
    Add(y, x, x, 64);
    in.FreeTensor(x);
    out.EnQue(y);
    y = out.DeQue<float>();
    DataCopy(gm, y, 64);
    out.FreeTensor(y);
}

int main() {
    std::vector<float> host(64, 1);
    float* device;
    aclrtMalloc((void**)&device, 256, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(device, 256, host.data(), 256, ACL_MEMCPY_HOST_TO_DEVICE);
    twice<<<1, nullptr, nullptr>>>(device);
    aclrtMemcpy(host.data(), 256, device, 256, ACL_MEMCPY_DEVICE_TO_HOST);
    if (host[63] != 2) std::cout << "wrong result\\n";
}
"""


def seconds(work: Callable[[], object]) -> float:
    def now() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = now()
    work()
    return now() - start


def measure(folder: Path) -> tuple[float, ...]:
    small, program = folder / "small.cpp", folder / "twice.asc"
    small.write_text(SMALL)
    program.write_text(PROGRAM)
    os.environ["AICORE_SIM_CACHE"] = str(folder)
    return (
        seconds(lambda: subprocess.run(["g++", small, "-o", folder / "small"], check=True)),
        seconds(lambda: run_program(program)),
        seconds(lambda: run_program(program, defines={"CHANGED": 1})),
        seconds(lambda: run_program(program)),
    )


def main() -> None:
    rounds = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            rounds.append(measure(Path(folder)))
    baseline, *ours = map(min, zip(*rounds, strict=True))
    print(f"g++ on the small file: {baseline:.2f} s")
    for label, time_taken in zip(("with an empty cache", "after a change", "cached"), ours, strict=True):
        print(f"build and run, {label}: {time_taken:.2f} s, {time_taken / baseline:.2f} x")


if __name__ == "__main__":
    main()
