"""Lost results are counted where results are shown, and environment errors are not stored."""

import html

import pytest

from irtsim import IrtsimError


def make_study(project, body, **keys):
    head = "import os, pathlib, subprocess, warnings\nfrom irtsim import Estimate\n"
    head += "NAN = float('nan')\n"
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    (project.directory / "an.py").write_text(f"{head}def f(data):\n    r = data.replicate\n{lines}")
    simulate = {"n_persons": 5, "replications": 10, "analyses": "an.py:f"} | keys.pop(
        "simulate", {}
    )
    return {"settings": {"n_items": 5, "target_rho": 0.4}, "simulate": simulate} | keys


def test_run_all_replications_fail_exits_nonzero_on_rerun_too(project):
    project.write(make_study(project, "raise ValueError(f'singular at {r}')"))
    for _ in range(2):
        output = project.run_command("run", succeeds=False)
        assert "10 analysis runs, of which 10 failed" in output
        assert "an.py:f failed in every replication of demo" in output
        assert "ValueError: singular at 1" in output
    project.write(make_study(project, "return {'x': 1 / (r % 5)}"))
    for _ in range(2):
        assert "10 analysis runs, of which 2 failed" in project.run_command("run")


@pytest.mark.parametrize(
    "fault",
    [
        "import not_installed",
        "raise MemoryError",
        "open('not there.csv')",
        "subprocess.run('not-a-program', shell=True, check=True)",
        "raise RuntimeError('install it') from ImportError()",
    ],
)
def test_run_environment_error_is_retried(project, monkeypatch, fault):
    project.write(
        make_study(project, f"if r == 3 and 'BROKEN' in os.environ: {fault}\nreturn {{'x': r}}")
    )
    monkeypatch.setenv("BROKEN", "1")
    with pytest.raises(IrtsimError, match="the next run tries again"):
        project.run()
    monkeypatch.delenv("BROKEN")
    assert project.run() == {"replicate": 10}
    assert set(project.read_table("replications")["status"]) == {"ok"}


def test_run_segfault_names_replication_and_marks_report_stale(project):
    body = "if r == 7 and data.cell['target_rho'] == 0.3: __import__('ctypes').string_at(0)\n"
    body += "return {'x': r}"
    project.build_report(make_study(project, body))
    project.write(
        make_study(project, body, factors={"target_rho": [0.3, 0.4, 0.5]}, cells_per_job=1)
    )
    output = project.run_command("run", "--cores", "1", succeeds=False)
    assert "was running an.py:f on replicate 7 of cell" in output
    assert "(target_rho=0.3)" in output
    assert "Segmentation fault" in output
    assert "run the same command" not in output
    assert [job.n_rows for job in project.make_plan().jobs.values()] == [10]
    page, note = project.results / "report.html", project.results / "tables" / "OUT_OF_DATE.txt"
    assert "Out of date" in page.read_text("utf-8")
    assert note.exists()
    project.write(make_study(project, body)).run_command("run")
    assert "Out of date" not in page.read_text("utf-8")
    assert not note.exists()


def test_count_losses_mixed_losses_count_each_run_once(project):
    body = """\
if r == 1: raise ValueError("no")
if r in (2, 9): warnings.warn("slow")
result = {"a": Estimate(0.1, 0, NAN if r in (3, 4) else 1, NAN if r == 4 else 0.01), "b": r}
result["c"] = NAN if r == 3 else Estimate(1, se=NAN if data.cell["n_persons"] == 6 else 1)
if r == 5: del result["b"]
return result"""
    results, page = project.build_report(make_study(project, body, simulate={"n_persons": [5, 6]}))
    runs = results.table("analysis_runs")
    assert runs[["n_attempted", "n_failed", "n_warned"]].values.tolist() == [
        [10, 4, 2],
        [10, 10, 2],
    ]
    assert runs["first_warning"].tolist() == ["UserWarning: slow"] * 2
    lost = results.table("failures", n_persons=5).fillna({"quantity": ""})
    assert {(q, s): n for q, s, n in lost[["quantity", "status", "n_failed"]].values} == {
        ("", "error"): 1,
        ("a", "no_se"): 2,
        ("a", "no_p_value"): 1,
        ("b", "absent"): 1,
        ("c", "missing"): 1,
    }
    a = results.table("performance", quantity="a").iloc[0]
    assert (a["n_used"], a["n_intervals"], a["n_tests"]) == (9, 7, 8)
    assert "20 analysis runs, of which 14 failed, wholly or in part, and 4 gave a warning" in page
    assert "6 of 20 replications gave no value" in page
    assert ">n intervals<" in page


def test_count_summarised_losses_failed_runs_match_rows(project):
    body = "if r == 1: raise ValueError\nif r < 4: warnings.warn('slow')\n"
    body += "return {'a': NAN if r in (2, 3) else r, 'b': NAN if r in (3, 4) else r}"
    results, _ = project.build_report(make_study(project, body, simulate={"keep": "summaries"}))
    assert results.table("analysis_runs")[["n_failed", "n_warned"]].values.tolist() == [[4, 2]]
    assert results.table("performance")["median"].tolist() == [7, 7]


def test_write_report_failed_calibrations_counts_only_used_forms(project):
    settings = {"n_items": 4, "model": "2pl", "target_rho": 0.5, "c_bounds": [0.5, 1.2]}
    results, page = project.build_report(
        make_study(project, "return {'x': r}", settings=settings, forms=12)
    )
    n_ok = (results.table("calibrations")["status"] == "ok").sum()
    assert 1 < n_ok < 12
    assert f"Of the 12 forms drawn for each cell, {n_ok} could be calibrated" in page
    assert "Each cell has 12" not in page


def test_recovery_flat_item_warns_and_reports_median(project):
    (project.directory / "flat.csv").write_text("a,b\n1,-1\n1.3,-0.5\n1.2,0\n1,0.6\n1,1\n0.002,0\n")
    simulate = {"n_persons": 300, "replications": 30, "analyses": "recovery"}
    results, page = project.build_report(
        {"settings": {"items": "flat.csv", "target_rho": 0.6}, "simulate": simulate}
    )
    rows = (
        results.table("replications", status="ok")
        .query("index.isna()")
        .pivot(index="replicate", columns="quantity")
    )
    unstable = (rows["estimate", "unstable_items"] > 0) & (rows["estimate", "converged"] == 1)
    assert results.table("analysis_runs")["n_warned"][0] == unstable.sum() > 10
    assert "UnstableFitWarning" in page
    rmse = results.table("performance", quantity="difficulty_rmse").iloc[0]
    assert rmse["median"] == pytest.approx(rows["estimate", "difficulty_rmse"].median())


def test_recovery_rasch_reports_rmse_on_both_scales(project):
    simulate = {"n_persons": 300, "replications": 20, "analyses": "recovery"}
    factors = {"target_rho": [0.6, 0.9]}
    results, page = project.build_report(
        {"settings": {"n_items": 20}, "factors": factors, "simulate": simulate}
    )
    means = results.table("performance").groupby("quantity")["mean"].agg(list)
    scales = results.table("calibrations")["c_star"]
    assert means["difficulty_rmse_logit"] == pytest.approx(list(scales * means["difficulty_rmse"]))
    assert means["difficulty_rmse"][0] > means["difficulty_rmse"][1]
    assert means["difficulty_rmse_logit"][0] < means["difficulty_rmse_logit"][1]
    for scale in ("ability scale", "logits"):
        assert f"own RMSE over the difficulties ({scale})" in html.unescape(page)
