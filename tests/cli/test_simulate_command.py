import json

import pandas as pd
import pytest
from click.testing import CliRunner
from study_harness import Project

from irtsim import fit_irt, read_items
from irtsim.cli import main

DESIGN = "--target 0.8 --n-items 20 --model 2pl --seed 5"


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda arguments: CliRunner().invoke(
        main, f"simulate {arguments}", catch_exceptions=False
    )


def test_simulate_command_fit_recovers_written_parameters(simulate, tmp_path):
    assert simulate(f"{DESIGN} --n-persons 3000 --out data").exit_code == 0
    directory = tmp_path / "data/replicate-1"
    fit = fit_irt(pd.read_csv(directory / "responses.csv"), "2pl")
    truth = read_items(directory / "items.csv")
    assert (abs(fit.slope - truth.lambda_base) < 4 * fit.slope_se).all()
    assert (abs(fit.difficulty - truth.beta) < 4 * fit.difficulty_se).all()
    theta = pd.read_csv(directory / "persons.csv")["theta"]
    assert theta.corr(pd.Series(fit.eap)) ** 2 == pytest.approx(0.8, abs=0.03)
    assert json.loads((tmp_path / "data/calibration.json").read_text())["seed_used"] == 5


def test_simulate_command_more_replications_keep_earlier_data_sets(simulate, tmp_path):
    simulate(f"{DESIGN} --n-persons 30 --replications 2 --out two")
    simulate(f"{DESIGN} --n-persons 30 --replications 3 --out three")
    two, three = (
        [path.read_text() for path in sorted(tmp_path.glob(f"{name}/*/responses.csv"))]
        for name in ("two", "three")
    )
    assert two == three[:2]
    assert len(set(three)) == 3


def test_simulate_command_random_forms_differ_between_data_sets(simulate):
    simulate(f"{DESIGN} --algorithm sac --n-persons 10 --replications 2 --out data")
    assert read_items("data/replicate-1/items.csv") != read_items("data/replicate-2/items.csv")


def test_simulate_command_generating_population_changes_only_abilities(simulate):
    simulate(f"{DESIGN} --n-persons 400 --out same")
    simulate(f"{DESIGN} --n-persons 400 --out other --set simulate.latent_params.mu=3")
    assert read_items("same/replicate-1/items.csv") == read_items("other/replicate-1/items.csv")
    assert pd.read_csv("other/replicate-1/persons.csv")["theta"].mean() == pytest.approx(3, abs=0.2)


def test_simulate_command_regenerated_replication_matches_study(simulate, tmp_path):
    project = Project(tmp_path)
    project.run(
        {
            "settings": {"n_items": 12},
            "factors": {"target_rho": [0.6, 0.8]},
            "simulate": {"n_persons": [80], "replications": 3, "analyses": ["scores"]},
        }
    )
    rows = project.read_table("replications")
    row = rows[rows["quantity"] == "sum_r2"].iloc[-1]
    simulate(f"--study study.yaml --cell {row.cell[:8]} --n-persons 80 --replicate 3 --out one")
    sum_scores = pd.read_csv("one/responses.csv").sum(axis=1)
    assert sum_scores.corr(pd.read_csv("one/persons.csv")["theta"]) ** 2 == pytest.approx(
        row.estimate
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target 0.999 --n-items 5", "0.999"),
        (f"{DESIGN} --algorithm sac --set n_iter=3", "would not have the target"),
        (f"{DESIGN} --set simulate.latent_shap=uniform", "did you mean 'latent_shape'"),
        (f"{DESIGN} --replications 100000", "limit"),
        (f"{DESIGN} --cell ab", "need --study"),
        ("--study s.yaml --cell ab", "--replicate"),
        ("--study s.yaml --cell ab --replicate 1 --seed 2", "leave out seed"),
        ("--study s.yaml --cell ab --replicate 1", "s.yaml"),
    ],
)
def test_simulate_command_invalid_arguments_write_no_data(simulate, tmp_path, arguments, message):
    invocation = simulate(f"{arguments} --n-persons 5000 --out data")
    assert invocation.exit_code != 0
    assert message in invocation.stderr
    assert not (tmp_path / "data").exists()


def test_simulate_command_nonempty_output_directory_is_rejected(simulate):
    simulate(f"{DESIGN} --n-persons 10 --out data")
    assert "not empty" in simulate(f"{DESIGN} --n-persons 10 --out data").stderr
