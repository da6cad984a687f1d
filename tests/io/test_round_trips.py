"""The readers recover exactly what the writers wrote."""

import tempfile
from pathlib import Path

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from irtsim import ItemBank, read_abilities, read_items, write_items
from irtsim.io import write_dataset

NAMES = st.text("AbÜßéØñ€名=+-@'\",;|. 19", min_size=1, max_size=6).map(
    "q{}x".format
) | st.sampled_from(["=1+1", "-q", "7", "A"])
ITEMS = st.tuples(NAMES, st.floats(-8, 8), st.floats(0.01, 9), st.floats(0, 0.45))


@st.composite
def draw_bank(draw):
    names, *values = zip(
        *draw(st.lists(ITEMS, min_size=1, max_size=6, unique_by=lambda item: item[0])), strict=True
    )
    return ItemBank(*values, names=names)


@st.composite
def draw_polytomous_bank(draw):
    bank, length_options = draw(draw_bank()), {"min_size": 1, "max_size": 12, "unique": True}
    steps = [sorted(draw(st.lists(st.floats(-8, 8), **length_options))) for _ in bank.names]
    families = [
        draw(st.sampled_from(["grm", "gpcm", "logistic"][: 2 + (len(s) == 1)])) for s in steps
    ]
    guessing = bank.guessing * [name == "logistic" for name in families]
    latent = draw(st.none() | st.tuples(st.floats(-3, 3), st.floats(1.1, 9)))
    arguments = {"thresholds": steps, "family": families, "names": bank.names, "latent": latent}
    return ItemBank(None, bank.lambda_base, guessing, **arguments)


@st.composite
def draw_four_parameter_bank(draw):
    bank = draw(draw_bank())
    upper = [draw(st.just(1.0) | st.floats(0.5, 1)) for _ in bank.names]
    family = draw(st.sampled_from(["logistic", "4pl"]))
    arguments = {"upper_asymptote": upper, "family": family, "names": bank.names}
    return ItemBank(bank.beta, bank.lambda_base, bank.guessing, **arguments)


@st.composite
def draw_rating_scale_bank(draw):
    bank, steps = draw(draw_bank()), draw(st.lists(st.floats(-3, 3), min_size=1, max_size=6))
    return ItemBank(thresholds=bank.beta[:, None] + steps, family="rsm", names=bank.names)


@given(draw_bank() | draw_polytomous_bank() | draw_four_parameter_bank() | draw_rating_scale_bank())
def test_write_items_round_trip_preserves_values_and_names(bank):
    with tempfile.TemporaryDirectory() as directory:
        write_items(Path(directory, "items.csv"), bank)
        restored = read_items(Path(directory, "items.csv"))
    assert (restored, restored.names, restored.latent) == (bank, bank.names, bank.latent)


@given(draw_bank(), st.lists(st.floats(-8, 8), min_size=1, max_size=9), st.randoms())
def test_write_dataset_round_trip_preserves_responses_and_theta(bank, theta, random):
    responses = [[random.randrange(2) for _ in bank.names] for _ in theta]
    with tempfile.TemporaryDirectory() as directory:
        write_dataset(directory, responses, theta, bank)
        assert pd.read_csv(Path(directory, "responses.csv")).to_numpy().tolist() == responses
        assert read_abilities(Path(directory, "persons.csv"))[0].tolist() == theta
