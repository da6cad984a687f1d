"""The tables and figures of the application studies of Lee (2026), from our runs."""

import application_atlas as atlas
import application_dif as dif
import application_scores as scores
import application_treatment as treatment
from paper_comparison import build_comparison_sections, compare_with_published, read_published
from paper_design import IRW_DIGEST
from paper_tables import MeasureRegistry

from irtsim.study.report.parts import Section

# Each application's title and module, and the paper's numbers of forms in its studies.
APPLICATIONS = {
    "atlas": (
        "Application 1: the atlas of recipes",
        atlas,
        {"atlas": 500, "atlas_pool": 500, "atlas_scale": None, "atlas_pool_scale": None},
    ),
    "dif": ("Application 2: DIF", dif, {"dif_500": 100, "dif_1000": 100}),
    "treatment": (
        "Application 3: item-level treatment effects",
        treatment,
        {
            "treatment_theta": 1000,
            "treatment_logit": 100,
            "treatment_length": 200,
            "treatment_benchmark": 2000,
        },
    ),
    "scores": ("Application 4: scores", scores, {"scores": 1, "scores_gap": None}),
}
LEFT_OUT = [
    "Figure G.1's band of 223 real data sets is drawn from its published quartiles, as those data "
    "are not distributed.",
    "Table E.5 sets the benchmark against the archive of Gilbert, Kim and Miratrix (2023), which "
    "we do not have. Ours is compared with Lee's side of it.",
    "The older DIF runs had five and ten times as many forms. They are not repeated: their figures "
    "(Table H.3, Figure G.4 and logistic regression's power) are compared with the main run's, so "
    "their bands are somewhat wide.",
]


def exhibits(results):
    registry = MeasureRegistry()
    sections = []
    deviations = {}
    for name, (title, module, form_counts) in APPLICATIONS.items():
        # The studies that need the difficulty pool are optional.
        if all(study in results.studies for study in form_counts if "pool" not in study):
            sections.append(Section(title, list(module.build_parts(registry, results))))
            deviations[name] = list(list_deviations(results, form_counts))
    published = read_published("published_applications.csv")
    rows = compare_with_published(
        published, registry.measures, deviations, treatment.explain_opposite_se_ratios
    )
    yield from build_comparison_sections(rows, len(published), deviations)
    yield Section("What is not compared", LEFT_OUT, opens=True)
    yield from sections


def list_deviations(results, form_counts):
    """Yield each difference between an application's design and the paper's."""
    for name, forms in form_counts.items():
        if (study := results.studies.get(name)) is None:
            yield f"no {name}"
            continue
        if forms and study["forms"] != forms:
            yield f"{name} has {study['forms']} forms (paper: {forms})"
        if name == "scores" and (count := study["simulate"]["replications"]) != 200:
            yield f"scores has {count} replications (paper: 200)"
        pools = study["levels"].get("pool", {})
        if name.startswith("dif") and "irw" not in pools:
            yield f"{name} has no Item Response Warehouse forms"
        if (
            "irw" in pools
            and pools["irw"]["item_params"]["difficulty_params"]["pool"] != IRW_DIGEST
        ):
            yield f"{name} has another pool of difficulties"
