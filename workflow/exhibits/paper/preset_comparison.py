"""What the paper does not have: true errors under both presets, and same-form agreement."""

from calibration_tables import ARMS, pair_scales, summarise_scale_agreement
from paper_bands import Measure, Resampled, measure_extreme, to_indicators
from paper_runs import MODEL_PAIRS, mask_failures, select_arm

LABELS = ARMS | {"sac_cold": "SAC (rho-tilde, cold)"}
ARMS_BY_STUDY = {
    "calibration": ["eqc", "sac_info", "sac_cold", "sac_msem"],
    "superpopulation": ["sac_super"],
}


def split_by_preset(runs, study):
    """A study's runs under each preset, or nothing unless both were run."""
    names = {"published": study, "exact": f"{study}_exact"}
    if not all(name in runs for name in names.values()):
        return {}
    return {preset: runs[name] for preset, name in names.items()}


def iter_arm_runs(runs):
    """Yield (arm's label, preset, rows) for every arm that both presets ran."""
    for study, arms in ARMS_BY_STUDY.items():
        for arm in arms:
            for preset, preset_runs in split_by_preset(runs, study).items():
                yield LABELS[arm], preset, mask_failures(select_arm(preset_runs, arm))


def compute_true_errors(runs):
    for label, preset, rows in iter_arm_runs(runs):
        yield f"{label}; {preset}", _summarise_true_error(Resampled(rows, MODEL_PAIRS))


def compute_true_errors_by_nodes(runs):
    presets = split_by_preset(runs, "nodes")
    for size in sorted({size for preset_runs in presets.values() for size in preset_runs["M"]}):
        for preset, preset_runs in presets.items():
            yield (
                f"M={size}; {preset}",
                _summarise_true_error(Resampled(preset_runs[preset_runs["M"] == size], ["cell"])),
            )


def iter_form_pairs(runs):
    """Yield (which form SAC had, preset, SAC's rows beside EQC's scale)."""
    for form, arm in (("another form", "sac_info"), ("same form", "sac_same_form")):
        for preset, preset_runs in split_by_preset(runs, "calibration").items():
            yield form, preset, pair_scales(preset_runs, arm, solved_by=arm)


def compute_form_agreement(runs):
    for form, preset, rows in iter_form_pairs(runs):
        yield f"{form}; {preset}", summarise_scale_agreement(rows)


def _summarise_true_error(sample):
    error = abs(sample["error"])
    solved = sample.count(sample["solved"])
    return {
        "n_ok": Measure(solved.value, solved.n),
        "reported_mae": sample.mean(abs(sample["delta"])),
        "true_mae": sample.mean(error),
        "true_median": sample.quantile(error),
        "true_max": measure_extreme(error[0], largest=True),
        "within_0005": sample.share(to_indicators(error <= 0.005, error)),
    }
