"""Files as users save them, the toolkit's include paths, and the build cache."""

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim.frontends.ascendc import cache, tools

# In GBK the last character of this comment ends in the byte of a backslash, which would swallow the next line.
HEADER = "// 常量 癨\n#define VALUE 7\n"
KERNEL = '#include "../共用/value.h"\n// 写入 癨\n__global__ void put(__gm__ int* y) {\n    y[0] = VALUE;\n}\n'


def value_from(path, **options):
    y = np.zeros(1, np.int32)
    run = sim.launch(sim.load(path, "put", **options), y)
    return y[0], run


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("gbk", "\r\n"), ("utf-16", "\r")]
)
def test_encodings_line_ends_and_awkward_paths(tmp_path, encoding, line_end):
    assert "癨".encode("gbk").endswith(b"\\")
    path, header = tmp_path / "我的 算子 (1)" / "加 法.asc", tmp_path / "共用" / "value.h"
    for file, text in ((path, KERNEL), (header, HEADER)):
        file.parent.mkdir()
        file.write_bytes(text.replace("\n", line_end).encode(encoding))
    value, run = value_from(path)
    assert value == 7
    assert run.sites[run.events.site[0]] == (str(path), 4)
    assert run.sources[str(path)] == KERNEL


def test_the_toolkits_headers_all_lead_to_ours(source):
    path = source("""
        #include "kernel_tiling/kernel_tiling.h"
        #include "lib/math/tanh.h"
        #include <basic_api/kernel_basic_intf.h>
        #include "kernel_operator_list_tensor_intf.h"
        __global__ void put(__gm__ int* y) { y[0] = AscendC::ONE_BLK_SIZE + sqrt(9.0f); }
    """)
    assert value_from(path)[0] == 35


def test_a_cached_build_runs_no_compiler_until_a_header_changes(source, tmp_path, monkeypatch):
    header = source("#define VALUE 1", "include/value.h")
    path = source('#include "value.h"\n__global__ void put(__gm__ int* y) { y[0] = VALUE; }')
    options = {"include_dirs": [tmp_path / "include"]}
    assert value_from(path, **options)[0] == 1

    used, find = [], tools.find
    monkeypatch.setattr(tools, "find", lambda tool: used.append(tool) or find(tool))
    assert value_from(path, **options)[0] == 1
    assert "g++" not in used

    header.write_text("#define VALUE 2")
    assert value_from(path, **options)[0] == 2
    assert "g++" in used


def test_a_header_named_by_a_macro_is_not_served_stale(source):
    path = source("#include NAME\n__global__ void put(__gm__ int* y) { y[0] = VALUE; }")
    for value in (1, 2):
        source(f"#define VALUE {value}", "value.h")
        assert value_from(path, defines={"NAME": '"value.h"'})[0] == value


def test_the_cache_drops_its_oldest_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("AICORE_SIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "MAX_ENTRIES", 8)
    for number in range(20):
        (tmp_path / "made").write_text("x")
        cache.keep(tmp_path / "made", str(number))
    assert len(list(cache.folder().iterdir())) <= 8
    assert cache.find("19")
