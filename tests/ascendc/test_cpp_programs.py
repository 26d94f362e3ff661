"""Programs with their own main(), ACL calls and launches."""

import pytest

from aicore_sim.frontends.ascendc import BuildError, HostError, run_program

KERNELS = """
    #include "kernel_operator.h"
    namespace ops {
    template <typename T, int factor>
    __global__ __vector__ void scale(__gm__ T* data, uint32_t share) {
        AscendC::GlobalTensor<T> mine;
        mine.SetGlobalBuffer(data + share * AscendC::GetBlockIdx(), share);
        AscendC::LocalTensor<T> tile(AscendC::TPosition::VECIN, 0, share);
        AscendC::DataCopy(tile, mine, share);
        AscendC::PipeBarrier<PIPE_ALL>();
        AscendC::Muls(tile, tile, factor, share);
        AscendC::PipeBarrier<PIPE_ALL>();
        AscendC::DataCopy(mine, tile, share);
    }
    }
    #define LAUNCH(kernel, cores) kernel<<<cores, nullptr, stream>>>
    void scale_twice(float* data, void* stream) {
        int launches = 0;
        ops::scale<float, (FACTOR > 1) * FACTOR>
            <<<4, nullptr, stream>>>(data, 64 + launches++);
        LAUNCH((ops::scale<float, 2>), 2)(data, 127 + launches);
    }
"""
MAIN = """
    #include <cstdio>
    #include "acl/acl.h"
    void scale_twice(float* data, void* stream);
    int main(int argc, char** argv) {
        float host[256], *device;
        for (int i = 0; i < 256; ++i) host[i] = i;
        aclrtStream stream;
        aclrtCreateStream(&stream);
        aclrtMalloc((void**)&device, sizeof host, ACL_MEM_MALLOC_HUGE_FIRST);
        aclrtMemcpy(device, sizeof host, host, sizeof host, ACL_MEMCPY_HOST_TO_DEVICE);
        scale_twice(device, stream);
        aclrtMemset(device, 4, 0, 4);
        aclrtMemcpy(host, sizeof host, device, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST);
        printf("%s %g %g\\n", argv[1], host[1], host[255]);
        return aclrtFree(device) + 7;
    }
"""


def test_a_program_of_several_files(source, capsys):
    files = [source(KERNELS, "kernels.asc"), source(MAIN, "main.cpp")]
    seen = []
    runs, status = run_program(files, defines={"FACTOR": 3}, argv=["hello"], on_run=seen.append, chip="950pr")
    assert capsys.readouterr().out == "hello 6 1530\n"
    assert status == 7
    assert seen == runs
    assert [(run.name, run.cores, run.chip.name, list(run.outputs), run.findings) for run in runs] == [
        ("scale", 4, "950pr", ["data"], []),
        ("scale", 2, "950pr", ["data"], []),
    ]


def test_missing_pieces_are_named(source):
    with pytest.raises(BuildError, match=r"nothing defines scale_twice"):
        run_program(source(MAIN, "main.cpp"))
    with pytest.raises(BuildError, match=r"no main\(\)"):
        run_program(source(KERNELS, "kernels.asc"), defines={"FACTOR": 3})


def test_mistakes_on_the_host_name_their_line(source, monkeypatch):
    monkeypatch.setenv("AICORE_SIM_HANG_SECONDS", "0.1")
    path = source(
        """
        #include "acl/acl.h"
        __global__ void idle() {}
        int main(int, char** argv) {
            char how = *argv[1], host[64], *device;
            aclrtMalloc((void**)&device, 32, ACL_MEM_MALLOC_HUGE_FIRST);
            if (how == '6') return device[0];
            if (how == '7') aclrtMemcpy(device, 64, host, 64, ACL_MEMCPY_HOST_TO_DEVICE);
            if (how == '8') for (;;) {}
            if (how == '9') idle<<<0, nullptr, nullptr>>>();
        }
        """,
        "host.asc",
    )
    problems = {
        6: "copy it with aclrtMemcpy",
        7: "bytes 0..63 of a device allocation of 32",
        8: "endless",
        9: "0 blocks",
    }
    for line, words in problems.items():
        with pytest.raises(HostError, match=rf"host\.asc:{line}: .*{words}"):
            run_program(path, argv=[str(line)])


def test_a_busy_host_finishes_and_finds_itself_beside_its_source(source, monkeypatch, capsys):
    monkeypatch.setenv("AICORE_SIM_HANG_SECONDS", "0.1")
    path = source(
        """
        #include <time.h>
        #include <unistd.h>
        __aicore__ inline int side(int n) { return n + 1; }
        int side(int n) { return n - 1; }
        int main() {
            volatile unsigned long sum = 0;
            while (clock() < CLOCKS_PER_SEC / 2)
                for (int i = 0; i < 1000000; ++i) sum = sum * 3 + i;
            char path[4096] = {};
            readlink("/proc/self/exe", path, sizeof path - 1);
            puts(path);
            return side(1);
        }
        """,
        "busy.asc",
    )
    assert run_program(path).status == 0
    assert capsys.readouterr().out == f"{path}\n"
