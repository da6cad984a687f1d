"""The settings that enter a row's seed, chosen so that adding a setting never changes a seed.

The first release hashed every setting, defaults included. Those settings are always hashed. A
later one is hashed only if it differs from its default. Never add to `_ORIGINAL_SETTINGS`.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from irtsim.calibration.settings import CommonSettings

# Keyed by the name of the parent setting; the empty name is the top level.
_ORIGINAL_SETTINGS = {
    "": "M M_per_iter M_pre allow_msem allow_plateau allow_tangent bound_hits burn_in c_bounds "
    "c_init check_population draws evaluation_controls form_seed forms_per_iter item_aggregation "
    "item_params item_source items latent_params latent_shape latent_variance max_gap model "
    "n_items n_iter preflight_controls preset reliability_metric resample_items root_policy seed "
    "step_params streams tail_check target_rho tol update",
    "item_params": "method difficulty_params discrimination_params hierarchical_params "
    "custom_params guessing_params scale center_difficulties",
    "difficulty_params": "mu sigma distribution pool",
    "discrimination_params": "mu_log sigma_log rho",
    "hierarchical_params": "mu tau rho",
    "custom_params": "beta lambda_base guessing",
    "guessing_params": "distribution value shape1 shape2 min max",
    "latent_params": "mu sigma shape_params xcov beta theta weights",
    "shape_params": "delta df k m m1 m2 m_ceil m_floor means sds standardize_custom w0 w_ceil "
    "w_floor w_inner weights",
    "step_params": "a A gamma",
    "preflight_controls": "M n_forms max_forms split_check max_split_ratio branch_margin",
    "evaluation_controls": "n_forms M conf_level",
}


def dump_seed_settings(settings: CommonSettings) -> dict[str, Any]:
    """The settings as JSON data, without any later setting that has its default."""
    dump = settings.model_dump(mode="json")
    if dump["reliability_metric"] is None:  # Feasibility screens first lacked this setting.
        del dump["reliability_metric"]
    dump = _remove_later_defaults(settings, dump, "", settings.presets[settings.preset])
    if (item_generator := settings.generator) and item_generator.n_categories > 2:
        dump["n_categories"] = item_generator.n_categories  # Whether or not it was spelt out.
    return dump


def _remove_later_defaults(
    model: BaseModel, dump: dict[str, Any], parent_name: str, preset: Mapping[str, Any]
) -> dict[str, Any]:
    original_names = _ORIGINAL_SETTINGS.get(parent_name, "").split()
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        default = preset.get(name, field.get_default(call_default_factory=True))
        if name not in original_names and value == default:
            del dump[name]
        elif isinstance(value, BaseModel):
            _remove_later_defaults(value, dump[name], name, preset.get(name, {}))
    return dump
