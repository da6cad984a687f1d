"""Whether two calibrations have the same estimand, and if so whether their scales agree."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
lazy from pandas import DataFrame

from irtsim.calibration.results import Calibration
from irtsim.errors import CalibrationWarning, InputError

type AgreementStatus = Literal["evaluated", "not_comparable", "calibration_unsuccessful"]

AGREEMENT_PERCENT = 5


@dataclass(frozen=True)
class Comparison:
    """Two scales. `agreement` is None unless both succeeded and are comparable."""

    target_rho: float | None
    c_eqc: float
    c_sac: float
    achieved_eqc: float
    achieved_sac: float
    eqc_status: str
    sac_status: str
    diff_abs: float
    diff_pct: float
    comparable: bool
    comparability_reasons: tuple[str, ...]
    agreement: bool | None
    agreement_status: AgreementStatus

    def to_record(self) -> dict[str, Any]:
        record = asdict(self) | {"comparability_reasons": ",".join(self.comparability_reasons)}
        del record["target_rho"]  # A study's row has it already.
        return record

    def to_frame(self) -> DataFrame:

        return DataFrame([{"target_rho": self.target_rho, **self.to_record()}])

    def __repr__(self) -> str:
        verdicts = {True: "agree", False: "disagree"}
        reasons = f"{self.agreement_status}: {', '.join(self.comparability_reasons)}"
        return (
            f"EQC c* {self.c_eqc:.6f}, SAC c* {self.c_sac:.6f}: {self.diff_pct:.3g}% apart; "
            f"{reasons if self.agreement is None else verdicts[self.agreement]}"
        )


def compare_eqc_sac(eqc_result: Calibration, sac_result: Calibration) -> Comparison:
    """Compare two scales. They agree if comparable, successful and within 5%.

    An EQC and a SAC result may come in either order.

    >>> from irtsim import eqc_calibrate, sac_calibrate
    >>> eqc = eqc_calibrate(0.8, 25, seed=1)
    >>> compare_eqc_sac(eqc, sac_calibrate(0.8, c_init=eqc, seed=2)).agreement
    True
    """
    pair = {"eqc": eqc_result, "sac": sac_result}
    for name, result in pair.items():
        if not isinstance(result, Calibration):
            raise InputError(f"{name}_result must be a calibrator's result, not {result!r:.60}")
    if (eqc_result.algorithm, sac_result.algorithm) == ("sac", "eqc"):
        return compare_eqc_sac(sac_result, eqc_result)
    if eqc_result.target_rho != sac_result.target_rho:
        raise InputError(f"the targets differ: {eqc_result.target_rho} and {sac_result.target_rho}")
    mismatches = _find_mismatches(eqc_result, sac_result)
    if mismatches:
        message = f"the two calibrations are not comparable: {', '.join(mismatches)}"
        warnings.warn(message, CalibrationWarning, stacklevel=2)
    failures = [f"{name}_calibration_unsuccessful" for name in pair if pair[name].status != "ok"]
    difference = abs(eqc_result.c_star - sac_result.c_star)
    percent = 100 * difference / eqc_result.c_star
    agreement_status: AgreementStatus = "evaluated"
    if mismatches:
        agreement_status = "not_comparable"
    elif failures:
        agreement_status = "calibration_unsuccessful"
    return Comparison(
        target_rho=eqc_result.target_rho,
        c_eqc=eqc_result.c_star,
        c_sac=sac_result.c_star,
        achieved_eqc=eqc_result.achieved_rho,
        achieved_sac=sac_result.achieved_rho,
        eqc_status=eqc_result.status,
        sac_status=sac_result.status,
        diff_abs=difference,
        diff_pct=percent,
        comparable=not mismatches,
        comparability_reasons=tuple(mismatches or failures),
        agreement=None if mismatches or failures else percent < AGREEMENT_PERCENT,
        agreement_status=agreement_status,
    )


def _find_mismatches(first: Calibration, second: Calibration) -> list[str]:
    matches = {
        "model": first.model == second.model,
        "metric": first.metric == second.metric,
        "n_items": first.n_items == second.n_items,
        "latent_specification": first.population == second.population,
        "item_scope": first.item_scope == second.item_scope,
        "root_direction": first.direction == second.direction,
    }
    if first.generator is None and second.generator is None:
        matches["fixed_bank_beta"] = np.array_equal(first.beta_vec, second.beta_vec)
        matches["fixed_bank_lambda"] = np.array_equal(first.lambda_base, second.lambda_base)
        for name in first.form.parameters | second.form.parameters:
            matches[f"fixed_bank_{name}"] = np.array_equal(
                first.form.get_parameter(name), second.form.get_parameter(name)
            )
        if all(matches.values()):
            matches["fixed_bank_thresholds"] = first.form == second.form
    elif matches["item_scope"]:
        matches["generator_signature"] = first.generator == second.generator
    return [f"{name}_mismatch" for name, is_match in matches.items() if not is_match]
