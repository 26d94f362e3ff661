import dataclasses
import itertools
import json

import pandas as pd
import pytest
from planted_kernels import line_of

from aicore_sim import analysis

# As the vendor's profiler writes them for the 910B.
VECTOR_COLUMNS = (
    "aiv_time(us),aiv_total_cycles,aiv_vec_time(us),aiv_vec_ratio,aiv_mte2_time(us),aiv_mte2_ratio,"
    "aiv_mte2_active_bw(GB/s),aiv_mte3_time(us),aiv_mte3_ratio,aiv_mte3_active_bw(GB/s),aiv_icache_miss_rate,"
    "aiv_scalar_time(us),aiv_scalar_ratio,aiv_scalar_single_time(us),aiv_scalar_dual_time(us),"
    "aiv_scalar_mte2_stall_time(us),aiv_scalar_mte3_stall_time(us),aiv_scalar_stall_by_ub_time(us),"
    "aiv_scalar_vector_stall_time(us),aiv_scalar_wait_ib_time(us),aiv_scalar_wait_time(us)"
)
HEADER_ENDS = {
    "OpBasicInfo.csv": "Op Name,Op Type,Task Duration(us),Block Dim,Mix Block Dim,"
    "Device Id,Pid,Current Freq,Rated Freq",
    "PipeUtilization.csv": VECTOR_COLUMNS,
    "ResourceConflictRatio.csv": "aiv_time(us),aiv_total_cycles,aiv_vec_total_cflt_ratio,aiv_vec_bankgroup_cflt_ratio,"
    "aiv_vec_bank_cflt_ratio,aiv_vec_resc_cflt_ratio,aiv_vec_mte_cflt_ratio,aiv_vec_wait_ratio,aiv_mte2_wait_ratio,"
    "aiv_mte3_wait_ratio",
    "core1.veccore0/core1.veccore0_instr_exe.csv": "instr,addr,pipe,call_count,cycles,running_time(us),detail",
    "core0.veccore1/core0.veccore1_code_exe.csv": "code,call_count,cycles,running_time(us)",
}


def test_vendor_files(example, tmp_path):
    run = example("queues")
    analysis.write_csv(run, tmp_path)
    for name, ending in HEADER_ENDS.items():
        assert (tmp_path / name).read_text().split("\n")[0].endswith(ending)
    table = pd.read_csv(tmp_path / "PipeUtilization.csv", keep_default_na=False)
    cube = table.filter(regex="^aic_")
    assert cube.shape == (3, 25) and (cube == "NA").all(axis=None) and (table["aiv_icache_miss_rate"] == "NA").all()
    cores = analysis.balance(run)
    assert list(table["aiv_vec_ratio"]) == pytest.approx(list(cores["V"] / cores["cycles"]), abs=1e-6)
    gibibytes = 5 * 16384 / 2**30
    assert table["aiv_mte2_active_bw(GB/s)"][0] == pytest.approx(gibibytes / table["aiv_mte2_time(us)"][0] * 1e6)
    assert (pd.read_csv(tmp_path / "ResourceConflictRatio.csv")["aiv_vec_total_cflt_ratio"] > 0).all()
    lines = pd.read_csv(tmp_path / "core0.veccore0/core0.veccore0_code_exe.csv", index_col="code")
    assert lines["call_count"]["{}:{}".format(*line_of("load"))] == 5


def test_blocks_that_share_a_core_share_its_files(example, tmp_path):
    assert len(analysis.write_csv(example("waves"), tmp_path)) == 3 + 2 * 48
    lines = pd.read_csv(tmp_path / "core0.veccore1/core0.veccore1_code_exe.csv", index_col="code")
    assert lines["call_count"]["{}:{}".format(*line_of("load"))] == 2  # blocks 1 and 49


def test_a_name_is_no_formula(example, tmp_path):
    analysis.write_csv(dataclasses.replace(example("empty"), name='=SUM(1,"2")'), tmp_path)
    assert pd.read_csv(tmp_path / "OpBasicInfo.csv")["Op Name"][0] == '\'=SUM(1,"2")'


def read_trace(run, path, **options):
    note = analysis.write_trace(run, path, **options)
    return note, json.loads(path.read_text())["traceEvents"]


def test_every_sort_of_run_exports(any_run, tmp_path):
    analysis.write_csv(any_run, tmp_path)
    assert len(pd.read_csv(tmp_path / "PipeUtilization.csv")) == any_run.cores
    note, events = read_trace(any_run, tmp_path / "trace.json")
    slices = [event for event in events if event["ph"] == "X"]
    assert not note and sum(event["cat"] not in ("register", "arrow") for event in slices) == any_run.instructions
    threads = {}
    for event in slices:
        threads.setdefault((event["pid"], event["tid"]), []).append((event["ts"], event["ts"] + event["dur"]))
    assert set(threads) == {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    for spans in threads.values():
        assert all(end <= start + 1e-6 for (_, end), (start, _) in itertools.pairwise(sorted(spans)))
    starts = {(event["pid"], event["tid"], event["ts"]): event["name"] for event in slices}
    flows = [event for event in events if event["name"] == "flow"]
    for tail, head in zip(flows[::2], flows[1::2], strict=True):
        assert tail["id"] == head["id"] and tail["ts"] <= head["ts"]
        assert starts[tail["pid"], tail["tid"], tail["ts"]] in ("set_flag", "sync_all")
        assert starts[head["pid"], head["tid"], head["ts"]] == "released"


def test_the_trace_has_arrows_and_register_lanes(example, tmp_path):
    _, events = read_trace(example("registers"), tmp_path / "trace.json")
    arrows = [event for event in events if event.get("cat") == "MTE2ToVECTOR"]
    assert [event["ph"] for event in arrows] == ["s", "f"] * 3
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    divisions = [event for event in events if event["name"] == "div"]
    assert len(divisions) == 3 * 8 * 4
    assert all(lanes[event["tid"]].startswith("RVECEX") for event in divisions)
    assert {event["args"]["code"] for event in divisions} == {"{}:{}".format(*line_of("chain"))}


def test_a_large_trace_keeps_the_slowest_core_and_says_so(example, tmp_path):
    note, events = read_trace(example("queues"), tmp_path / "trace.json", max_events=200)
    assert "slowest 1 of 3 cores" in note
    assert {event["pid"] for event in events} == {1}
