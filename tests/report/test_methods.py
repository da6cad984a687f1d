"""The Methods section, checked against the study file and the generated data."""

import re
import shutil
import subprocess

import pytest
from study_harness import Project

from irtsim import references
from irtsim.kernel import PARAMETERS, get_model, get_model_parameters, list_model_names
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.report.calibration import read_runs
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.methods import build_methods_section
from irtsim.study.report.methods.items import describe_items_and_persons
from irtsim.study.summaries.build import summarise_study
from irtsim.study.summaries.migrations import read_design_description
from irtsim.study.summaries.results import StudyResults
from irtsim.study.tables.design_description import describe_design

TWO_GROUPS = {"groups": {"a": {}, "b": {}}, "n_persons": 100, "replications": 2}
FINGERPRINTS = """
def fingerprint(data):
    return {"form": data.items.beta[0], "data": data.rng.random()}
"""


def run_study(directory, study):
    project = Project(directory)
    project.run(study)
    summarise_study(project.results)
    return StudyResults(project.results)


def get_methods(results):
    """Return the text of the Methods, and the entries of their reference list."""
    opening, *parts = build_methods_section(
        ReportLabels(results), read_runs(results), results.frame("performance")
    ).parts
    paragraphs = [opening, *(part.text for part in parts if not isinstance(part, str))]
    return " ".join(paragraphs), [part for part in parts if isinstance(part, str)]


@pytest.fixture(scope="module")
def broad_methods(tmp_path_factory):
    """The Methods of a study with three models, a scenario and four built-in analyses."""
    directory = tmp_path_factory.mktemp("methods")
    simulate = {
        "n_persons": 200,
        "replications": 2,
        "significance_level": 0.01,
        "analyses": [
            "recovery",
            "scores",
            "group_difference",
            {"dif": {"band": 2, "match": "rest"}},
        ],
        "missing": {"booklets": {"blocks": 3, "per_person": 2}},
        "groups": {"a": {}, "b": {"latent_shape": "skew_pos"}},
        "dif": {"items": [2], "difficulty": 0.35},
    }
    models = [
        {"label": "short", "model": "rasch", "n_items": 6},
        {"label": "long", "model": "3pl", "n_items": 8},
        {"label": "graded", "model": "grm", "n_items": 6, "n_categories": 3},
    ]
    settings = {"target_rho": 0.5, "item_params.discrimination_params.sigma_log": 0.45}
    study = {"settings": settings, "factors": {"test": models}, "simulate": simulate}
    return get_methods(run_study(directory, study))


@pytest.mark.parametrize(
    "expected",
    [
        "For Rasch and GRM forms, the test length was 6 items.",
        "For 3PL forms, the test length was 8 items.",
        "For Rasch forms, slopes before any scaling were all 1.",
        "For 3PL and GRM forms, slopes before any scaling were log-normal: their logs had mean 0, "
        "SD 0.45 and a correlation of -0.3",
        "For 3PL forms, lower asymptotes were all 0.2.",
        "For GRM forms, items had 3 categories",
        "gamma with shape 4",
        "in the group “b”, on item 2. Each such item's difficulty was shifted by 0.35",
        "3 blocks of consecutive items, and each person took a booklet of 2 blocks",
        "vE[J]",
        "3PL and GRM estimates were rescaled with the true mean and SD of ability.",
        "Beta(5, 17)",
        "had a continuity correction",
        "excluding the studied item",
        "each band of 2 scores within each booklet",
        "was not purified",
        "p-value was at most 0.01",
        "rates on the probit scale and positive measures on the log scale",
        "Rival methods were compared pairwise",
    ],
)
def test_methods_broad_study_states_setting(broad_methods, expected):
    assert expected in broad_methods[0]


def test_methods_broad_study_spells_out_abbreviations_at_first_use(broad_methods):
    text, _ = broad_methods
    abbreviations = set(re.findall(r"\b[\dA-Z][A-Z]+(?=s?\b)", text))
    assert {"3PL", "GRM", "DIF", "EAP", "WLE", "RMSE", "EQC", "SD", "SE"} <= abbreviations
    for abbreviation in abbreviations:
        start = re.search(rf"\b{abbreviation}s?\b", text).start()
        assert text[start - 1] == "(" or text[start:].startswith(f"{abbreviation} stands for")
    assert not re.search(r"\w_\w|\.csv", text)


def test_methods_broad_study_lists_exactly_the_cited_references(broad_methods):
    text, entries = broad_methods
    cited = [
        value.entry
        for value in vars(references).values()
        if isinstance(value, references.Reference)
        and re.search(rf"(?<!and ){value.surnames}(, | \(){value.year}", text)
    ]
    assert entries == sorted(cited)
    assert len(entries) == len(set(re.findall(r"(\w+)(?:, | \()((?:19|20)\d\d)\)", text)))


def test_methods_binary_2pl_study_omits_other_models(tmp_path):
    settings = {"model": "2pl", "n_items": 6, "target_rho": 0.6}
    simulate = TWO_GROUPS | {"analyses": ["recovery", {"dif": {"methods": "lr", "purify": True}}]}
    text, _ = get_methods(run_study(tmp_path, {"settings": settings, "simulate": simulate}))
    assert "at most 10 times" in text
    assert not re.search("Rasch|asymptote|threshold|common slope|Mantel|booklet|prorated", text)


@pytest.mark.parametrize(
    ("study_options", "simulate_options"),
    [
        ({}, {}),
        ({}, {"share_data_over": ["target_rho", "n_items"]}),
        ({"calibrations": {"eqc": {"algorithm": "eqc", "new_form_per": ["target_rho"]}}}, {}),
    ],
)
def test_describe_design_sharing_matches_generated_data(tmp_path, study_options, simulate_options):
    (tmp_path / "mine.py").write_text(FINGERPRINTS)
    factors = {
        "target_rho": [0.5, 0.6],
        "n_items": [5, 6],
        "latent_params.mu": [0, 0.5],
        "simulate.missing.mcar": [0, 0.1],
    }
    simulate = {"n_persons": 10, "replications": 1, "analyses": ["mine.py:fingerprint"]}
    study = {"factors": factors, "simulate": simulate | simulate_options} | study_options
    results = run_study(tmp_path, study)
    description = read_design_description(results.provenance, "demo")
    for quantity, sharing in (
        ("form", description.form_sharing),
        ("data", description.data_sharing),
    ):
        rows = results.table("replications", quantity=quantity)
        observed = [
            name
            for name in factors
            if (rows.groupby([*factors.keys() - {name}])["estimate"].nunique() == 1).all()
        ]
        assert list(sharing.shared_over) == observed
        assert set(sharing.separate_over) == factors.keys() - set(observed)
        assert sharing.distinct_count == rows["estimate"].nunique()


def test_methods_levels_with_equal_items_says_forms_are_partly_shared(tmp_path):
    levels = [
        {"label": "low", "n_items": 5, "target_rho": 0.5},
        {"label": "high", "n_items": 5, "target_rho": 0.6},
        {"label": "long", "n_items": 8, "target_rho": 0.6},
    ]
    text, _ = get_methods(run_study(tmp_path, {"factors": {"test": levels}}))
    assert "2 distinct forms. Some levels of test shared forms, and others did not." in text


def test_methods_one_form_for_all_cells_says_so(tmp_path):
    simulate = {"n_persons": 10, "replications": 2, "analyses": ["indices"]}
    study = {
        "settings": {"n_items": 5},
        "factors": {"target_rho": [0.5, 0.6]},
        "simulate": simulate,
    }
    text, _ = get_methods(run_study(tmp_path, study))
    assert "The whole study therefore rests on one set of items." in text


@pytest.mark.parametrize("name", list_model_names())
def test_methods_every_registered_model_is_named_with_its_parameters(tmp_path, name):
    study = {"settings": {"model": name, "n_items": 8, "target_rho": 0.4}}
    design = Project(tmp_path).create_run(study).design
    description = describe_design(design.studies[0], list_required_units(design))
    citations = references.Citations()
    text = " ".join(describe_items_and_persons(description, citations))
    model = get_model(name)
    assert f"the {model.full_name or model.label} model (" in text
    assert citations.list_references() == [model.reference.entry]
    for parameter in PARAMETERS.values():
        is_described = f"{parameter.label}s were all {parameter.prior.mode:g}" in text.lower()
        assert is_described == (parameter in get_model_parameters(name))


def test_methods_fixed_scales_lists_default_scale_too(tmp_path):
    arms = {"fixed": {"algorithm": "fixed"}}
    study = {"settings": {"n_items": 5}, "factors": {"c": [1, 2]}, "calibrations": arms}
    text, _ = get_methods(run_study(tmp_path, study))
    assert "a fixed factor of 1 or 2." in text


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_methods_labelled_r_analysis_names_r_and_its_packages(tmp_path):
    (tmp_path / "mine.R").write_text(
        "analyse <- function(data) list(rank = Matrix::rankMatrix(data$responses)[1])\n"
    )
    analysis = {"mine.R:analyse": {"label": "Rank"}}
    simulate = {"n_persons": 20, "replications": 2, "analyses": [analysis]}
    study = {"settings": {"n_items": 5, "target_rho": 0.5}, "simulate": simulate}
    text, _ = get_methods(run_study(tmp_path, study))
    script = 'cat(R.version.string, packageDescription("Matrix")$Version, sep = "\\n")'
    output = subprocess.check_output(["Rscript", "-e", script], text=True)
    r_version, matrix_version = output.splitlines()
    assert "analysed by R code" in text
    assert f"{r_version}, with the package Matrix {matrix_version}." in text
    assert "lattice" not in text  # Matrix loads it, and the script does not name it.
