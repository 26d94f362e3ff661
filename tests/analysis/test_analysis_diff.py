import planted_kernels as kernels
import pytest

from aicore_sim import analysis

MEASURED = """block_id,sub_block_id,aic_time(us),\
aiv_scalar_time(us),aiv_time(us),aiv_vec_time(us),aiv_mte2_time(us),aiv_mte3_time(us),
0,cube0,9.5,NA,NA,NA,NA,NA,
0,vector0,NA,0.5,10.5,4.0,7.25,NA,
0,vector1,NA,1.5,12.5,6.0,8.25,NA,
"""


def test_two_runs():
    slow, fast = kernels.run_tiled(tiles=8, barrier=True), kernels.run_tiled(tiles=8)
    difference = analysis.diff(slow, fast)
    assert difference.path["change"].sum() == fast.cycles - slow.cycles
    assert f"{1 - fast.cycles / slow.cycles:.1%} less time" in difference.headline
    place = f"planted_kernels.py:{kernels.line_of('barrier')[1]}"
    assert any("barrier" in reason and place in reason for reason in difference.reasons)


def test_a_changed_chip_is_named(example):
    run = example("queues")
    assert "core.clock 1850 to 925" in str(analysis.diff(run, analysis.what_if(run, {"core.clock": 925})))


def test_a_run_equals_itself_and_its_own_csv(any_run, tmp_path):
    same = analysis.diff(any_run, any_run)
    assert same.headline.startswith("b takes as long as a") and same.path.empty and same.lines.empty
    analysis.write_csv(any_run, tmp_path)
    assert analysis.diff(any_run, tmp_path).pipes["change"].abs().max() < 1e-5


@pytest.mark.parametrize(
    "data",
    [
        MEASURED.encode(),
        MEASURED.replace("\n", "\r\n").encode("utf-8-sig"),
        MEASURED.replace(",", "\t").encode("utf-16"),
        MEASURED.replace(",", ";").replace(".", ",").encode(),
        f"加法\n\n{MEASURED.replace('(us)', '(μs)')}\nTotal,,,2,23,10,15.5,,\n".encode("gbk"),
    ],
)
def test_a_measurement_as_people_save_it(example, tmp_path, data):
    (tmp_path / "PipeUtilization.csv").write_bytes(data)
    times = analysis.diff(example("queues"), tmp_path / "PipeUtilization.csv").pipes.set_index("measure")["b"]
    assert times.dropna().to_dict() == {
        "slowest core": 12.5,
        "mean core": 11.5,
        "S busy": 1,
        "V busy": 5,
        "MTE2 busy": 7.75,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no aiv_time"),
        ("\n".join(MEASURED.split("\n")[:2]), "no row with a time"),
        (MEASURED.replace("12.5", "fast"), "line 4: aiv_time.* is 'fast'"),
        (MEASURED.replace("12.5", '"1,250"'), "line 4: aiv_time.* is '1,250'"),
        (MEASURED[:-16], "line 4: 5 fields"),
    ],
)
def test_a_bad_measurement_is_named(example, tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        analysis.diff(example("queues"), tmp_path / "bad.csv")


SUMMARY = """Device_id,Op Name,Task Type,Task Duration(us),Block Dim,Input Shapes,aiv_time(us),aiv_vec_time(us)
0,tiled_custom,AI_VECTOR_CORE,95.0,3,\"\"\"11,4096\"\"\",90.0,4.0
0,MatMul,AI_CORE,500.0,24,N/A,0,0
0,tiled_custom,AI_VECTOR_CORE,12.0,3,\"\"\"11,4096\"\"\",10.0,5.0
0,Cast,AI_VECTOR_CORE,2.0,1,N/A,1.0,0.5
0,tiled_custom,AI_VECTOR_CORE,11.0,3,\"\"\"11,4096\"\"\",9.0,6.0
"""


def test_a_summary_is_read_as_launches(example, tmp_path):
    run, path = example("queues"), tmp_path / "PROF_1/mindstudio_profiler_output/op_summary_1.csv"
    path.parent.mkdir(parents=True)
    path.write_text(SUMMARY)
    difference = analysis.diff(run, tmp_path)
    assert difference.pipes.dropna()[["measure", "b"]].to_numpy().tolist() == [
        ["task", 12],
        ["mean core", 10],
        ["V busy", 5],
    ]
    assert difference.headline.endswith(f"12.000 against {run.task_us:.3f} us for the task.")
    assert "median of 3 launches of tiled_custom 11,4096 on 3 cores" in difference.reasons[0]
    assert "caches warm" in difference.reasons[1] and "not alike" not in str(difference)
    assert "a has 3 cores and b has 1" in str(analysis.diff(run, path, op="cast"))
    assert analysis.plot_comparison(run, path).get_suptitle() == difference.headline.split(":")[0]
    with pytest.raises(ValueError, match=r"2 kinds of launch; pick one with --op: tiled_custom .* and Cast on 1 core"):
        analysis.diff(path, path)
    with pytest.raises(ValueError, match="no launch like 'relu'"):
        analysis.diff(run, path, op="relu")
