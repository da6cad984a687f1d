"""Polytomous and mixed forms through a whole study."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import irtsim
from irtsim.cli import main
from irtsim.study.locations import WORKFLOW
from irtsim.study.spec.file_loader import read_yaml
from irtsim.study.tables.export import export_data


def test_likert_example_data_have_target_alpha(project):
    study = read_yaml(WORKFLOW / "config/examples/likert.yaml")
    simulate = study["simulate"] | {"n_persons": 500, "replications": 8, "export": 1}
    results, page = project.build_report(study | {"name": "demo", "simulate": simulate})
    means = results.table("performance").pivot_table("mean", "quantity", "target_rho")
    assert means.loc["alpha"].tolist() == pytest.approx([0.7, 0.8, 0.9], abs=0.02)
    true = results.table("reliabilities")["rho_eap"].tolist()
    assert means.loc["eap_reliability"].tolist() == pytest.approx(true, abs=0.02)
    assert means.loc["threshold_coverage"].mean() == pytest.approx(0.95, abs=0.04)
    assert "coefficient alpha (Cronbach" in page

    export_data(
        project.design, [str(path) for path in project.results.glob("store/calibrate/*/*.parquet")]
    )
    data_directory = (
        project.results / "data" / pd.read_csv(project.results / "data/index.csv")["folder"][0]
    )
    items = irtsim.read_items(data_directory / "items.csv")
    assert irtsim.fixed_scale(items=items).rho_alpha == pytest.approx(0.7, abs=1e-9)
    assert pd.read_csv(data_directory / "responses.csv").max(axis=None) == 4


def test_recovery_mixed_form_recovers_parameters(project):
    rows = ["3pl,1.2,0.2,-0.5,", "gpcm,0.9,,-0.6,0.7", "2pl,1,,0.4,", "grm,1.3,,-1,1"] * 3
    (project.directory / "naep.csv").write_text("\n".join(["family,a,c,b1,b2", *rows]))
    simulate = {"n_persons": 2000, "replications": 3, "analyses": ["scores", "recovery"]}
    project.run({"settings": {"items": "naep.csv", "target_rho": 0.85}, "simulate": simulate})
    replications = project.read_table("replications")
    assert set(replications["status"]) == {"ok"}
    means = replications.groupby("quantity")["estimate"].mean()
    assert means["threshold_rmse"] < 0.15
    assert means["guessing_mean"] == pytest.approx(0.2, abs=0.06)


def test_table_options_study_and_command_line_agree(project):
    rasch = "a1,d,means,F1\n1,1,0,{0}\n1,-1,0,{0}"
    for name, text in {"a": rasch.format(4), "b": rasch.format(9), "t": "EAP\n-1\n0\n1"}.items():
        (project.directory / f"{name}.csv").write_text(text)
    fixed = {"calibrations": {"as_is": {"algorithm": "fixed"}}}
    project.run(fixed | {"factors": {"items": ["a.csv", "b.csv"]}})
    assert project.read_table()["theta_var"].tolist() == [4, 9]

    (path := project.directory / "own.csv").write_text("s,lo,hi\n2,-1,0.5\n1,0,1")
    items = {
        "path": str(path),
        "family": "grm",
        "columns": {"slope": "s", "thresholds": ["lo", "hi"]},
    }
    theta = {"theta": {"path": "t.csv", "columns": {"theta": "EAP"}}}
    project.run(
        fixed | {"settings": {"items": items, "latent_shape": "empirical", "latent_params": theta}}
    )
    options = "--family grm --column slope=s --column thresholds=lo,hi --column theta=EAP --json"
    files = ["--items", str(path), "--abilities", str(project.directory / "t.csv")]
    run = CliRunner().invoke(main, ["calibrate", *files, *options.split()])
    assert json.loads(run.output)["rho_alpha"] == project.read_table()["rho_alpha"][0]
    assert project.read_table("items")["item_thresholds"].map(list).tolist() == [[-1, 0.5], [0, 1]]
