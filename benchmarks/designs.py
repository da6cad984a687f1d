"""Random designs that cover the range over which the accuracy claims are made."""

import numpy as np

from benchmarks.reference import SHAPES, Law, compute_true_reliability, is_msem_infinite

_VARIED = {
    "skew_pos": lambda rng: {"k": float(rng.choice([0.5, 1, 2.5, 4, 9, 50]))},
    "skew_neg": lambda rng: {"k": float(rng.choice([0.5, 1, 2.5, 4, 9, 50]))},
    "heavy_tail": lambda rng: {"df": float(rng.choice([2.2, 3, 5, 30]))},
    "bimodal": lambda rng: {"delta": rng.uniform(0.3, 0.99)},
}


def draw_design(seed):
    """Calibrator arguments: 5 to 200 items, any model, shape and metric, target 0.3 to 0.97."""
    rng = np.random.default_rng(seed)
    shape = str(rng.choice(SHAPES))
    params = {}
    if rng.random() < 0.5:
        params = {"mu": rng.uniform(-1, 1), "sigma": rng.uniform(0.6, 1.6)}
        params |= _VARIED[shape](rng) if shape in _VARIED else {}
    if shape == "custom":
        params |= {
            "weights": rng.dirichlet(np.ones(3)).tolist(),
            "means": rng.normal(0, 2, 3).tolist(),
            "sds": rng.uniform(0.1, 1.5, 3).tolist(),
        }
    return {
        "target_rho": rng.uniform(0.3, 0.97),
        "n_items": round(np.exp(rng.uniform(np.log(5), np.log(200)))),
        "model": str(rng.choice(["rasch", "2pl", "3pl"])),
        "latent_shape": shape,
        "latent_params": params,
        "reliability_metric": "info" if shape == "heavy_tail" or rng.random() < 0.5 else "msem",
        "seed": seed,
    }


def compute_reference_rho(items, design, metric=None):
    """The true reliability of calibrated `items` in the design's population."""
    metric = metric or design["reliability_metric"]
    population = design.get("latent_shape", "normal"), design.get("latent_params")
    if metric == "msem" and is_msem_infinite(items.lambda_base, items.guessing, *population):
        return 0.0
    return compute_true_reliability(
        metric, items.lambda_base, items.beta, items.guessing, Law(*population)
    )
