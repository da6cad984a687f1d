"""Seeded library calls, whose numbers are pinned in values/library.json."""

import numpy as np

import irtsim

SHAPES = (
    "normal bimodal trimodal multimodal skew_pos skew_neg heavy_tail light_tail uniform floor "
    "ceiling"
)
GROUPS = {"xcov": [[0, 1.5], [1, 0.2], [1, -1], [0, 0.3]], "beta": [0.5, 0.2]}


def _generate_calibrations():
    for preset in ("exact", "published"):
        for model in ("rasch", "2pl", "3pl"):
            name, options = f"{preset} {model}", {"preset": preset, "seed": 11}
            eqc = irtsim.eqc_calibrate(0.7, 15, model, **options)
            yield f"eqc {name}", eqc
            options["n_iter"] = 40
            yield f"warm sac {name}", irtsim.sac_calibrate(0.7, c_init=eqc, **options)
            yield f"sac {name}", irtsim.sac_calibrate(0.6, 15, model, **options)
    for shape in SHAPES.split():
        yield f"eqc {shape}", irtsim.eqc_calibrate(0.7, 12, "2pl", latent_shape=shape, seed=12)
    yield "eqc groups", irtsim.eqc_calibrate(0.7, 12, latent_params=GROUPS, seed=13)
    yield "eqc msem", irtsim.eqc_calibrate(0.6, 20, "3pl", reliability_metric="msem", seed=14)


def compute_pinned_numbers():
    pinned_values = {}
    for name, result in _generate_calibrations():
        fields = ("c_star", "achieved_rho", "population_rho", "rho_tilde", "rho_psd", "rho_bar")
        pinned_values[name] = [getattr(result, field) for field in fields]
        for n_persons in (4, 50) if result.status == "ok" else ():
            data = irtsim.simulate_response_data(result, n_persons, seed=15)
            pinned_values[f"{name}, {n_persons} persons"] = [
                data.theta[-1],
                data.items.beta[0],
                (data.theta @ data.responses).sum(),
            ]
    for shape in SHAPES.split():
        pinned_values[f"abilities {shape}"] = irtsim.sim_latent(3, shape, seed=16).theta
    for source in ("parametric", "hierarchical"):
        bank = irtsim.sim_item_params(3, "3pl", source, n_forms=2, seed=17).bank(2)
        pinned_values[f"items {source}"] = [*bank.beta, *bank.lambda_base]
    for preset in ("exact", "published"):
        feasibility = irtsim.check_feasibility(10, "2pl", preset=preset, seed=18)
        pinned_values[f"range {preset}"] = [
            *feasibility.info.rho_range,
            *feasibility.msem.rho_range,
        ]
        curve = irtsim.rho_curve([0.5, 2], 10, "3pl", preset=preset, seed=19)
        pinned_values[f"curve {preset}"] = [*curve.rho_tilde, *curve.rho_psd, *curve.rho_bar]
    for model in ("rasch", "2pl", "3pl"):
        design = irtsim.eqc_calibrate(0.8, 12, model, seed=20)
        data = irtsim.simulate_response_data(design, 800, seed=21)
        fit = irtsim.fit_irt(data.responses, model)
        scores = irtsim.score_responses(data.responses, data.items)
        pinned_values[f"fit {model}"] = [
            *(fit.loglik, fit.difficulty[0], fit.difficulty_se[0], fit.eap[0], fit.wle[0]),
            *(scores.eap_reliability, scores.wle_reliability),
        ]
    return {name: np.asarray(values, float).tolist() for name, values in pinned_values.items()}
