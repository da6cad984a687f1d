import numpy as np
import pandas as pd
import pytest

import irtsim
from irtsim.errors import InputError
from irtsim.io import read_abilities, read_items, read_pool, write_dataset, write_items
from irtsim.items import DifficultyPool, ItemBank


def test_read_pool_warehouse_file_matches_pandas(shared):
    path = shared / "data/irw_diff_pool.csv"
    frame = pd.read_csv(path)
    assert read_pool(path) == DifficultyPool(frame.dataset, frame.difficulty, frame.SE)


@pytest.mark.parametrize(
    ("text", "theta", "weights"),
    [
        ("theta\n-0.5\n1.5\n", [-0.5, 1.5], None),
        ("theta\n0,5\n1,5\n", [0.5, 1.5], None),
        ('"theta"\n"1" 0.5\n"2" 1.5\n', [0.5, 1.5], None),
        ("id;Theta;Weight\n1;-0,5;2\n2;1,5;0,5\n", [-0.5, 1.5], [2, 0.5]),
    ],
)
def test_read_abilities_any_layout_gives_theta_and_weights(write_file, text, theta, weights):
    read_theta, read_weights = read_abilities(write_file(text))
    assert read_theta.tolist() == theta
    assert (None if read_weights is None else read_weights.tolist()) == weights


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_abilities, "id,theta\np1,0.5\np2,1\nTotal,1.5", "line 4.*summary row"),
        (read_abilities, "F1,F2\n0.5,1", "none of the columns"),
        (read_abilities, "theta\n0.5\nNA", "line 3 has no value"),
        (read_abilities, "theta,totwgt\n0.5,2", "look like weights"),
        (read_abilities, "theta,weight\n0.5,-2", "line 2.*negative"),
        (read_abilities, 'theta,weight\n0.5,"1,200"', "thousands"),
        (read_pool, "dataset,difficulty\nA,0.5", "no column 'se'"),
        (read_pool, "dataset,difficulty,SE\n,0.5,0.1", "line 2 has no value for 'dataset'"),
    ],
)
def test_sample_readers_invalid_file_names_cause(write_file, reader, text, message):
    with pytest.raises(InputError, match=message):
        reader(write_file(text))


@pytest.mark.parametrize("seed", range(5))
def test_write_items_scaled_bank_round_trips_exactly(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = ["=1+1", 'a "b", c', "Größe", "-x", "two\nlines", "'quoted"]
    form = ItemBank(rng.normal(size=6), rng.lognormal(size=6), rng.random(6) / 3, names=names)
    path = tmp_path / "new directory" / "items.csv"
    write_items(path, form.scaled(1.7))
    bank = read_items(path)
    assert (bank, bank.names) == (form.scaled(1.7), form.names)
    assert path.read_text(encoding="utf-8").splitlines()[1].startswith("'=1+1,")


def test_write_dataset_writes_three_readable_tables(tmp_path):
    rng = np.random.default_rng(0)
    responses, theta = rng.integers(2, size=(7, 3), dtype=np.int8), rng.normal(size=7)
    items = ItemBank([-1, 0, 1], 1.5)
    write_dataset(tmp_path, responses, theta, items)
    written = pd.read_csv(tmp_path / "responses.csv")
    assert (tuple(written), written.to_numpy().tolist()) == (items.names, responses.tolist())
    assert read_abilities(tmp_path / "persons.csv")[0].tolist() == theta.tolist()
    assert read_items(tmp_path / "items.csv") == items


def test_writers_invalid_input_raises(tmp_path):
    items = ItemBank([0.0])
    with pytest.raises(InputError, match="as CSV"):
        write_items(tmp_path / "items.xlsx", items)
    with pytest.raises(InputError, match="from 0 to 1"):
        write_dataset(tmp_path, [[0.5]], [0.0], items)
    with pytest.raises(InputError, match="2 persons"):
        write_dataset(tmp_path, [[1]], [0.0, 1.0], items)


@pytest.mark.parametrize("code", [99, -99, 999, -9, 9998, 99.9])
def test_read_abilities_missing_value_code_raises(write_file, code):
    theta = np.random.default_rng(1).normal(size=1000).round(3)
    theta[[4, 40, 400]] = code
    with pytest.raises(InputError, match=f"line 6 has theta = {code}, a missing-value code .3 in"):
        read_abilities(write_file("\n".join(["theta", *map(str, theta)])))
    with pytest.raises(InputError, match="missing-value codes, but value 5"):
        irtsim.make_population("empirical", {"theta": theta})
    with pytest.raises(InputError, match=r"column 1 of latent_params\.xcov"):
        irtsim.make_population("normal", {"xcov": theta, "beta": [1]})
    with pytest.raises(InputError, match="missing-value codes"):
        DifficultyPool(["a"] * 1000, theta, 0.1)


def test_read_abilities_99_within_range_is_accepted(write_file):
    assert read_abilities(write_file("theta\n85\n99\n104\n118"))[0].tolist() == [85, 99, 104, 118]


def test_write_dataset_keeps_covariates_and_orders_columns_by_name(tmp_path):
    responses = pd.DataFrame({"b": [1, 1], "a": [0, 1]})
    write_dataset(tmp_path, responses, [0.5, -1], ItemBank([0, 1], names="ab"), [[1, 7], [0, 8]])
    assert (tmp_path / "responses.csv").read_text() == "a,b\n0,1\n1,1\n"
    assert (tmp_path / "persons.csv").read_text() == "person,theta,x1,x2\n1,0.5,1,7\n2,-1.0,0,8\n"
