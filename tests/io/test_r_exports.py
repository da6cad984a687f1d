"""Tables that mirt 1.46.1 and TAM 4.3-25 wrote, some cut to their first four items.

The dichotomous fits are of mirt's LSAT7, and the polytomous fits of the first four items of its
Science data. A name that ends in _irt is `IRTpars = TRUE` in mirt, and `$item_irt` in TAM.
"""

from pathlib import Path

import lsat7
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import expit, softmax

from irtsim import (
    InputError,
    ItemBank,
    eqc_calibrate,
    fixed_scale,
    read_items,
    sac_calibrate,
    score_responses,
    write_items,
)
from irtsim.cli import main

EXPORTS = Path(__file__).parent / "r_exports"
# mirt's probtrace(extract.item(model, 2), 0.5) under each itemtype.
MIRT_PROBABILITIES = {
    "graded": [0.02827806, 0.1520471, 0.6590497, 0.1606252],
    "gpcm": [0.0207439, 0.1747275, 0.6335858, 0.1709428],
    "gpcmIRT": [0.02076456, 0.1747488, 0.6334756, 0.1710111],
    "Rasch": [0.01457653, 0.1601416, 0.6565821, 0.1686998],
    "rsm": [0.01351189, 0.1617258, 0.6671395, 0.1576229],
    "grsm": [0.03029316, 0.170582, 0.6264795, 0.1726453],
}


@pytest.mark.parametrize(
    ("name", "family", "itemtype"),
    [
        ("mirt_graded", None, "graded"),
        ("mirt_graded_irt", "grm", "graded"),
        ("mirt_gpcm", None, "gpcm"),
        ("mirt_gpcm_irt", "gpcm", "gpcm"),
        ("mirt_gpcm_itemtype_irt", None, "gpcmIRT"),
        ("mirt_pcm", None, "Rasch"),
        ("mirt_pcm_irt", "pcm", "Rasch"),
        ("mirt_rsm", None, "rsm"),
        ("mirt_grsm", "grm", "grsm"),
        ("tam_gpcm", None, "gpcm"),
        ("tam_gpcm_irt", None, "gpcm"),
        ("tam_pcm", None, "Rasch"),
        ("tam_pcm_irt", None, "Rasch"),
    ],
)
def test_read_items_polytomous_export_gives_mirt_probabilities(name, family, itemtype):
    bank = read_items(EXPORTS / f"{name}.csv", family=family)
    logits = bank.slope[1] * (0.5 - bank.thresholds[1])
    if bank.family[1] == "grm":
        probabilities = -np.diff([1, *expit(logits), 0])
    else:
        probabilities = softmax(np.cumsum([0, *logits]))
    tolerance = 2e-4 if name.startswith("tam") else 1e-5  # TAM's fit stops at another point.
    assert probabilities == pytest.approx(MIRT_PROBABILITIES[itemtype], abs=tolerance)


@pytest.mark.parametrize(
    "name",
    [
        "mirt_2pl.csv",
        "mirt_2pl_irt_csv2.csv",
        "mirt_2pl_whole_list.csv",
        "mirt_2pl_write_table.txt",
        "tam_2pl.csv",
    ],
)
def test_read_items_2pl_export_matches_tam_fit(name):
    expected = lsat7.TAM["2pl"]
    bank = read_items(EXPORTS / name)
    assert bank.slope == pytest.approx(expected["slope"], abs=3e-3)
    assert bank.beta == pytest.approx(expected["difficulty"], abs=3e-3)
    assert (bank.names[0], bank.needs_latent_variance) == ("Item.1", False)


def test_read_items_mapped_tam_item_irt_matches_tam_item():
    bank = read_items(EXPORTS / "tam_2pl_irt.csv", columns={"slope": "alpha", "difficulty": "beta"})
    assert bank.beta == pytest.approx(read_items(EXPORTS / "tam_2pl.csv").beta)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mirt_2pl_long", "long export.*simplify = TRUE"),
        ("mirt_2pl_unsimplified", "unsimplified.*simplify = TRUE"),
        ("mirt_5pl", "logs = 0.04057.*5PL"),
        ("mirt_5pl_irt", "s = 1.04141.*5PL"),
        ("mirt_grsm", "grm for itemtype grsm"),
        ("tam_2pl_irt", r"model\$item"),
        ("tam_2pl_xsi", r"model\$item"),
        ("tam_pcm_coded_from_1", "Code them from 0"),
        ("tam_rasch_coded_from_1", "Code them from 0"),
    ],
)
def test_read_items_unusable_export_names_remedy(name, message):
    with pytest.raises(InputError, match=message):
        read_items(EXPORTS / f"{name}.csv")


@pytest.mark.parametrize(
    "name",
    [
        "mirt_rasch",
        "mirt_rasch_irt",
        "mirt_pcm",
        "mirt_pcm_irt",
        "mirt_rsm",
        "tam_rasch",
        "tam_pcm",
    ],
)
def test_calibrators_rasch_export_without_variance_require_sigma(name):
    bank = read_items(EXPORTS / f"{name}.csv", family="pcm")
    for calibrate in (fixed_scale, eqc_calibrate, sac_calibrate):
        with pytest.raises(InputError, match=r"no latent variance.*latent_params.sigma"):
            calibrate(0.4, items=bank, latent_params={"mu": 0.2})
    responses = np.eye(len(bank))
    with pytest.raises(InputError, match=r"no latent variance.*as variance"):
        score_responses(responses, bank)
    assert score_responses(responses, bank, variance=2).latent_variance == 2


def test_fixed_scale_rasch_export_with_sigma_matches_whole_list(tmp_path):
    bank = read_items(EXPORTS / "mirt_rasch.csv")
    result = fixed_scale(items=bank, latent_params={"sigma": 1.02194373501744**0.5})
    expected = fixed_scale(items=read_items(EXPORTS / "mirt_rasch_whole_list.csv"))
    assert result.rho_tilde == pytest.approx(expected.rho_tilde, abs=1e-6)
    write_items(tmp_path / "calibrated.csv", result.items)
    calibrated = read_items(tmp_path / "calibrated.csv")
    assert fixed_scale(items=calibrated).rho_tilde == pytest.approx(result.rho_tilde)


def test_fixed_scale_rasch_export_with_abilities_uses_their_variance():
    bank = read_items(EXPORTS / "tam_rasch.csv")
    result = fixed_scale(items=bank, latent_shape="empirical", latent_params={"theta": [-2, 2]})
    assert result.population.variance == 4


def test_write_items_preserves_only_an_unknown_variance(tmp_path):
    for bank, expected in (
        (read_items(EXPORTS / "tam_rasch.csv"), True),
        (ItemBank([0, 1]), False),
    ):
        write_items(tmp_path / "items.csv", bank)
        assert read_items(tmp_path / "items.csv").needs_latent_variance == expected


def test_calibrate_command_rasch_export_requires_sigma():
    arguments = ["calibrate", "--items", str(EXPORTS / "tam_rasch.csv")]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code != 0
    assert "--set latent_params.sigma=SD" in result.output
    assert CliRunner().invoke(main, [*arguments, "--set", "latent_params.sigma=1"]).exit_code == 0


def test_read_items_mirt_4pl_gives_mirt_probabilities():
    """The fit is of simulated data. The expected values are mirt's probtrace for item 1."""
    bank = read_items(EXPORTS / "mirt_4pl.csv")
    (block,) = bank.forms.blocks
    probabilities = block.compute_expected_scores(np.array([-1.0, 0.0, 2.0]))[:, 0]
    assert probabilities == pytest.approx([0.60555100, 0.85878322, 0.94983913], abs=1e-7)
    assert bank.model == "4pl"
    assert "upper_asymptote = u" in bank.note


@pytest.mark.parametrize(("name", "family"), [("mirt_rsm", None), ("tam_rsm", "rsm")])
def test_read_items_rating_scale_export_gives_rsm(name, family):
    bank = read_items(EXPORTS / f"{name}.csv", family=family)
    assert bank.model == "rsm"
    assert np.diff(bank.thresholds) == pytest.approx(np.tile([1.065, 2.86], (4, 1)), abs=0.01)


def test_read_items_partial_credit_export_as_rsm_raises():
    with pytest.raises(InputError, match="equally far apart"):
        read_items(EXPORTS / "tam_pcm.csv", family="rsm")
