import subprocess

import numpy as np
import pandas as pd
import pytest
from study_harness import IRTSIM, TABLES_ONLY, Project

from irtsim import InputError, IrtsimError

LOOK_R = """
rm(list = ls())
look <- function(data, times = 1) {
  focal <- data$group == "föcal"
  stopifnot(identical(colnames(data$responses), data$items$item), nrow(data$items) == 6)
  cat("hello")
  list(
    sums = list(value = colSums(data$responses[focal, ], TRUE) * times, truth = 1:6, se = 2),
    items = list(beta = data$group_items[[2]]$beta, top = data$items$thresholds[, 2]),
    named = c(theta = data$theta[3], k = data$cell$k[2], dif = sum(data$dif_items)),
    broken = try(stop("no"), silent = TRUE)
  )
}
"""
LOOK_PY = """
import numpy as np
from irtsim import Estimate

def look(data, times=1):
    sums = np.nansum(data.responses[data.group == "föcal"], axis=0) * times
    return {
        "sums": Estimate(sums, truth=range(1, 7), se=2),
        "items": {"beta": data.group_items["föcal"].beta, "top": data.items.thresholds[:, 1]},
        "named": {"theta": data.theta[2], "k": data.cell["k"][1], "dif": data.dif_items.sum()},
        "broken": ValueError("no"),
    }
"""


def build_study(**simulate):
    base = {"n_persons": [40], "replications": 4, "analyses": ["mine.R:analyse"]}
    return {"settings": {"n_items": 6, "target_rho": 0.7}, "simulate": base | simulate}


def create_project(directory, body, preamble=""):
    project = Project(directory)
    (directory / "mine.R").write_text(
        f"{preamble}\nanalyse <- function(data) {{\n{body}\n}}\n", "utf-8"
    )
    return project


@pytest.mark.r
def test_r_analysis_same_data_gives_same_rows_as_python(tmp_path):
    (tmp_path / "look.R").write_text(LOOK_R, "utf-8")
    (tmp_path / "look.py").write_text(LOOK_PY, "utf-8")
    spec = build_study(
        analyses=[{f"look.{suffix}:look": {"times": 2}} for suffix in ("R", "py")],
        groups={"reference": {}, "föcal": {}},
        dif={"items": 0.5, "sd": 1},
        missing={"mcar": 0.2},
        constants={"k": [1, 2.5]},
    )
    spec["settings"]["model"] = "grm"
    project = Project(tmp_path)
    project.run(spec)
    in_r, in_python = (
        rows.drop(columns=["analysis", "message"]).reset_index(drop=True)
        for _, rows in project.read_table("replications").groupby("analysis")
    )
    assert len(in_r) == 4 * 22
    pd.testing.assert_frame_equal(in_r, in_python, check_exact=True)


@pytest.mark.r
def test_r_analysis_any_job_size_repeats_random_numbers_and_replays(tmp_path):
    projects = [
        create_project(tmp_path / name, "c(u = runif(1), n = sum(data$responses))") for name in "ab"
    ]
    projects[0].run(build_study())
    projects[1].run(build_study() | {"seconds_per_job": 0.03})
    rows, repeated_rows = (project.read_table("replications") for project in projects)
    pd.testing.assert_frame_equal(rows, repeated_rows)
    assert rows.query("quantity == 'u'")["estimate"].nunique() == 4
    row_options = ["--cell", rows["cell"][0], "--n-persons", "40", "--replicate", "3"]
    projects[0].run_process(
        [*IRTSIM, "simulate", "--study", "study.yaml", *row_options, "--rds", "--out", "one"]
    )
    replay = "source('mine.R'); d <- readRDS('one/data.rds'); set.seed(d$seed); cat(analyse(d))"
    printed = projects[0].run_process(["Rscript", "-e", replay]).split()
    assert np.array(printed, float) == pytest.approx(
        rows.query("replicate == 3")["estimate"].to_numpy()
    )


@pytest.mark.r
def test_r_analysis_errors_warnings_and_quit_become_rows(tmp_path):
    body = """
    r <- data$replicate
    if (r == 1) { sink(tempfile()); stop("bad luck") }
    if (r == 2) warning("careful")
    if (r == 3) quit()
    if (r == 4) return(list(x = "text"))
    list(x = if (r == 5) NA else 1)"""
    project = create_project(tmp_path, body)
    project.run(build_study(replications=6))
    rows = project.read_table("replications")
    assert rows["status"].tolist() == ["error", "ok", "error", "error", "missing", "ok"]
    assert rows["message"][0] == "RError: bad luck" and "character" in rows["message"][3]
    assert rows["warning"].notna().tolist() == [False, True, False, False, False, False]


@pytest.mark.r
@pytest.mark.parametrize("body", ["library(nosuchpackage)", "read.csv('absent.csv')"])
def test_r_analysis_environment_error_is_not_stored(tmp_path, body):
    with pytest.raises(IrtsimError, match="fault of the machine"):
        create_project(tmp_path, body).run(build_study())


@pytest.mark.r
def test_r_analysis_crash_names_its_replicate(tmp_path):
    body = "if (data$replicate == 2) tools::pskill(Sys.getpid(), 9)\nprint('alive')\nc(x = 1)"
    output = (
        create_project(tmp_path, body)
        .write(build_study())
        .run_command("run", *TABLES_ONLY, succeeds=False)
    )
    assert "on replicate 2 of cell" in output and "R ended" in output and "alive" in output
    assert "Traceback" not in output


@pytest.mark.r
def test_r_analysis_edited_dependency_recomputes_rows(tmp_path):
    (tmp_path / "helper.R").write_text("k <- 1")
    (tmp_path / "table.csv").write_text("v\n10\n")
    body = """
    writeLines(tools::file_ext('a.b'), 'scratch.txt')
    c(x = k + read.csv('table.csv')$v)"""
    project = create_project(tmp_path, body, "source('helper.R')")
    results, _ = project.build_report(build_study())
    dependencies = results.provenance["analyses_used"]
    assert set(dependencies["files"]) == {"helper.R", "mine.R", "table.csv"}
    assert (
        dependencies["r_packages"]["R"].startswith("R ") and "tools" in dependencies["r_packages"]
    )
    assert not project.run()
    for name, text in (("helper.R", "k <- 2"), ("table.csv", "v\n20\n")):
        (tmp_path / name).write_text(text)
        assert project.run()["replicate"] == 4


@pytest.mark.r
def test_r_analysis_new_package_version_recomputes_rows(tmp_path, monkeypatch):
    def install_package(version):
        (source := tmp_path / "tiny/R").mkdir(parents=True, exist_ok=True)
        (source / "f.R").write_text(f"f <- function() {version}")
        (source.parent / "NAMESPACE").write_text("export(f)")
        (source.parent / "DESCRIPTION").write_text(f"Package: tiny\nVersion: {version}.0\n")
        command = f"install.packages('{source.parent}', '{library}', NULL, type = 'source')"
        subprocess.run(["Rscript", "-e", command], check=True, capture_output=True)

    (library := tmp_path / "library").mkdir()
    monkeypatch.setenv("R_LIBS", str(library))
    project = create_project(tmp_path / "study", "c(x = tiny::f())")
    for version in (1, 2):
        install_package(version)
        assert project.run(build_study())["replicate"] == 4
        assert set(project.read_table("replications")["estimate"]) == {version}


@pytest.mark.r
def test_generate_in_r_changed_responses_reach_analysis(tmp_path):
    generate_source = "generate <- function(data) { data$responses[, 1] <- NA; data }"
    project = create_project(tmp_path, "c(lost = sum(is.na(data$responses)))", generate_source)
    project.run(build_study(generate="mine.R:generate"))
    assert set(project.read_table("replications")["estimate"]) == {40}


@pytest.mark.r
def test_generate_in_r_dropped_person_keeps_columns_aligned(tmp_path):
    generate_source = """generate <- function(data) {
      for (name in c("theta", "group", "booklet")) data[[name]] <- data[[name]][-1]
      data$responses <- data$responses[-1, ]
      data$covariates <- cbind(data$theta, 1)
      data
    }"""
    body = """p <- setNames(1:6, colnames(data$responses))
    skipped <- is.na(data$responses[, 1])
    same <- all(skipped == (data$booklet == 2), data$covariates[, 1] == data$theta)
    list(same = same, p = list(value = p[c(5, 2)], truth = p))"""
    project = create_project(tmp_path, body, generate_source)
    booklets = {"booklets": {"blocks": 2, "per_person": 1}}
    project.run(build_study(generate="mine.R:generate", missing=booklets, replications=1))
    rows = project.read_table("replications")[["estimate", "truth", "index"]].fillna(1)
    assert rows.to_numpy().tolist() == [[1] * 3, [5] * 3, [2] * 3]


@pytest.mark.r("mirt")
def test_r_analysis_mirt_slopes_match_recovery(tmp_path):
    body = """
    fit <- mirt(data$responses, 1, "2PL", verbose = FALSE, TOL = 1e-6)
    a <- coef(fit, simplify = TRUE)$items[, "a1"]
    list(slope = list(value = a, truth = data$items$slope))"""
    project = create_project(tmp_path, body, "library(mirt)")
    spec = build_study(n_persons=[1000], replications=2, analyses=["mine.R:analyse", "recovery"])
    spec["settings"]["model"] = "2pl"
    results, _ = project.build_report(spec)
    slopes = project.read_table("replications").query("quantity == 'slope'")
    mirt_slopes, built_in_slopes = slopes[["estimate", "truth"]].to_numpy().reshape(2, -1)
    assert mirt_slopes == pytest.approx(built_in_slopes, abs=2e-3)
    assert "mirt" in results.provenance["analyses_used"]["r_packages"]


@pytest.mark.r
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("analyze <- function(data) 1", "did you mean 'analyze'"),
        ("analyse <- function(data) {", "mine.R.*unexpected end"),
        ("library(nosuchpackage)", "nosuchpackage"),
        ("analyse <- function() 1", "cannot be called"),
    ],
)
def test_r_analysis_invalid_script_raises_before_any_job(tmp_path, text, message):
    (tmp_path / "mine.R").write_text(text)
    with pytest.raises(InputError, match=f"(?s){message}"):
        Project(tmp_path).start_run(build_study())


def test_r_analysis_without_rscript_raises(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="no Rscript on the PATH"):
        create_project(tmp_path, "1").start_run(build_study())
