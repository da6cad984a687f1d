import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import integrate, special, stats

from irtsim import eqc_calibrate, read_items
from irtsim.cli import main

TABLE = "item,a,b\nQ1,0.8,-1\nQ2,1.2,0\nQ3,1.5,0.5\nQ4,1,2\n"


@pytest.fixture
def calibrate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text(TABLE)
    return lambda arguments: CliRunner().invoke(
        main, f"calibrate {arguments}", catch_exceptions=False
    )


def compute_information(theta, items):
    p = special.expit(items.lambda_base * (theta - items.beta))
    return (items.lambda_base**2 * p * (1 - p)).sum()


def test_calibrate_command_json_matches_eqc_calibrate(calibrate):
    invocation = calibrate(
        "--target 0.8 --n-items 20 --model 2PL --shape skew_pos --seed 3 --json "
        "--set latent_params.k=6 --set 'c_bounds=[0.1, 5]' --set tol=1e-10"
    )
    expected = eqc_calibrate(
        0.8, 20, "2pl", latent_shape="skew_pos", latent_params={"k": 6}, seed=3
    )
    record = json.loads(invocation.stdout)
    assert record["c_star"] == pytest.approx(expected.c_star, abs=1e-8)
    assert (invocation.exit_code, record["status"], record["seed_used"]) == (0, "ok", 3)


@pytest.mark.parametrize("algorithm", ["eqc", "sac"])
def test_calibrate_command_written_items_have_target_reliability(calibrate, algorithm):
    invocation = calibrate(
        f"--target 0.6 --items mine.csv --algorithm {algorithm} --metric info --seed 1 "
        "--write-items out.csv"
    )
    assert "read as plain a, b, c" in invocation.stdout
    items = read_items("out.csv")
    mean = integrate.quad(lambda t: compute_information(t, items) * stats.norm.pdf(t), -10, 10)[0]
    assert mean / (1 + mean) == pytest.approx(0.6, abs=1e-4)
    assert (items.names, items.beta.tolist()) == (("Q1", "Q2", "Q3", "Q4"), [-1, 0, 0.5, 2])


def test_calibrate_command_scaling_constant_changes_only_scale(calibrate):
    logistic_scale, normal_scale = (
        json.loads(calibrate(f"--target 0.6 --items mine.csv --json {option}").stdout)["c_star"]
        for option in ("", "--D 1.702")
    )
    assert logistic_scale == pytest.approx(1.702 * normal_scale)


def test_calibrate_command_weighted_abilities_define_population(calibrate, tmp_path):
    (tmp_path / "theta.csv").write_text("theta,weight\n-1,1\n0,2\n1,1\n")
    calibrate("--target 0.5 --items mine.csv --abilities theta.csv --write-items out.csv")
    mean = np.dot(
        [compute_information(t, read_items("out.csv")) for t in (-1, 0, 1)], [0.25, 0.5, 0.25]
    )
    assert 0.5 * mean == pytest.approx(1)


def test_calibrate_command_pool_supplies_difficulties(calibrate, tmp_path):
    (tmp_path / "pool.csv").write_text("dataset,difficulty,SE\nA,-0.01,0.001\nA,0.01,0.001\n")
    calibrate("--target 0.7 --n-items 20 --pool pool.csv --seed 1 --write-items out.csv")
    assert np.ptp(read_items("out.csv").beta) < 0.05


def test_calibrate_command_mapped_tam_xsi_with_sigma_succeeds(calibrate, tmp_path):
    (tmp_path / "xsi.csv").write_text('"","xsi","se.xsi"\n"I1",-1,0.1\n"I2",1,0.1\n')
    assert "model$item" in calibrate("--target 0.4 --items xsi.csv").stderr
    arguments = "--target 0.4 --items xsi.csv --column difficulty=xsi"
    assert "no latent variance" in calibrate(arguments).stderr
    assert calibrate(f"{arguments} --set latent_params.sigma=1").exit_code == 0


def test_calibrate_command_infeasible_target_reports_reachable_range(calibrate, tmp_path):
    invocation = calibrate("--target 0.999 --items mine.csv --json --write-items out.csv")
    record = json.loads(invocation.stdout)
    assert (invocation.exit_code, record["status"]) == (1, "infeasible")
    assert 0 < record["reachable"][0] < record["reachable"][1] < 0.999
    assert not (tmp_path / "out.csv").exists()


def test_calibrate_command_nonconvergence_fails_and_writes_nothing(calibrate, tmp_path):
    invocation = calibrate(
        "--target 0.5 --items mine.csv --algorithm sac --metric info --seed 1 --set n_iter=3 "
        "--json --write-items out.csv"
    )
    record = json.loads(invocation.stdout, parse_constant=pytest.fail)
    assert (invocation.exit_code, record["status"]) == (1, "not_converged")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--n-items 10 --algorithm eqc", "--target"),
        ("--target 0.8", "--n-items"),
        ("--target 80 --n-items 10", "target_rho"),
        ("--target 0.8 --n-items 10 --shape skewpos", "did you mean 'skew_pos'"),
        ("--target 0.8 --n-items 10 --set c_bound=1", "did you mean 'c_bounds'"),
        ("--target 0.8 --n-items 10 --set c_bounds", "KEY=VALUE"),
        ("--target 0.8 --n-items 10 --set c_bounds=[1", "not a number"),
        ("--target 0.8 --n-items 10 --set n_items=5", "sets n_items"),
        ("--target 0.8 --n-items 10 --D 1.7", "--items"),
        ("--target 0.8 --items absent.csv", "absent.csv"),
        ("--target 0.6 --items mine.csv --n-items 10", "leave them out"),
        ("--target 0.6 --items mine.csv --write-items ./mine.csv", "overwrite"),
        ("--target 0.7 --n-items 20 --algorithm sac --seed 1 --write-items o.csv", "random forms"),
    ],
)
def test_calibrate_command_invalid_arguments_name_cause(calibrate, tmp_path, arguments, message):
    invocation = calibrate(arguments)
    assert invocation.exit_code != 0
    assert message in invocation.stderr
    assert (tmp_path / "mine.csv").read_text() == TABLE


def test_calibrate_command_item_table_imports_no_large_library(tmp_path):
    (tmp_path / "mine.csv").write_text(TABLE)
    code = (
        "import sys; from irtsim.cli import main; main(standalone_mode=False);"
        "print({'pandas', 'pyarrow', 'matplotlib', 'snakemake', 'scipy.stats'} & set(sys.modules))"
    )
    arguments = ["calibrate", "--target", "0.6", "--items", tmp_path / "mine.csv"]
    output = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
    assert output.splitlines()[-1] == "set()"
