"""How much each factor matters to each measure: shares of variance, and marginal means.

Null and non-null conditions are analysed apart, since a mean over both describes neither.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtri

from irtsim.arrays import Floats
from irtsim.plots.labels import get_null_label
from irtsim.study.performance_measures import MEASURES
from irtsim.study.summaries.error_correlation import ErrorCorrelation
from irtsim.study.summaries.measures import Codes
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.rivals import QUANTITY, Rivals
from irtsim.study.summaries.row_grouping import to_floats
from irtsim.study.summaries.scales import LARGEST_VALUE, get_measure, transform_measure

INTERACTION_SEPARATOR = " × "
MAX_LEVELS = 100
"""A factor with more levels has a share, but no marginal means."""
FALSE_POSITIVE_RATE = 0.01
"""The probability that Monte Carlo error alone marks a term as `beyond_noise`."""
_TYPES = (
    dict.fromkeys(("study", "analysis", "method", "quantity", "measure"), "str")
    | {"is_null": "boolean"}
    | dict.fromkeys(("term", "level", "scale"), "str")
    | {"share": "float", "beyond_noise": "boolean"}
    | dict.fromkeys(("mean", "mean_mcse", "median"), "float")
    | dict.fromkeys(("n_conditions", "n_unstable", "n_failed"), "Int64")
)
type Record = dict[str, Any]


class _Term(NamedTuple):
    """What a factor or interaction adds to the main effects."""

    factors: tuple[str, ...]
    share: float
    sum_of_squares: float
    df: int


class _Noise(NamedTuple):
    """The Monte Carlo errors of some conditions."""

    by_batch: Floats
    """Conditions by batches of replications. Conditions that share data have parallel rows."""
    independent_variance: Floats
    """The variance of each condition whose error could not be split over batches."""

    @classmethod
    def from_directions(cls, directions: Floats, mcse: Floats) -> _Noise:
        independent_variance = np.where(directions.any(axis=1), 0, mcse**2)
        return cls(np.nan_to_num(directions * mcse[:, None]), np.nan_to_num(independent_variance))


def compute_effects(
    performance: pd.DataFrame, results: StudyResults, linkage: ErrorCorrelation, rivals: Rivals
) -> pd.DataFrame:
    """`performance` has its factors, and in its index the conditions' numbers in `linkage`.

    With rival methods there are rows for each, and rows with no method in which it is a factor.
    Rival analyses have the second kind under their joint label.
    """
    method, records = results.column("method"), []
    folded = rivals.fold_keeping_index(performance, method)
    is_joint = pd.MultiIndex.from_frame(folded[["study", "analysis"]]).isin(list(rivals.members))
    table = pd.concat([performance, folded[is_joint]])
    for key, rows in table.groupby(QUANTITY, sort=False):
        study = results.studies[str(key[0])]
        factors = [*study["factors"], "n_persons"]
        series: list[tuple[Any, pd.DataFrame, list[str]]] = []
        if key[:2] not in rivals.members:
            series = [(name, part, factors) for name, part in rows.groupby(method, sort=False)]
        if len(series) != 1 or rows[method].isna().any():
            series.insert(0, (None, rows, [*factors, method]))
        for method_name, method_rows, terms in series:
            labels = dict(zip(QUANTITY, key, strict=True), method=method_name)
            analysis = _VarianceAnalysis(results, linkage, terms, _has_known_errors(study))
            for measure in MEASURES:
                for is_null, conditions in split_by_hypothesis(method_rows, measure, results):
                    common = labels | {"measure": measure, "is_null": is_null}
                    records += [
                        common | row for row in analysis.compute_records(conditions, measure)
                    ]
    return pd.DataFrame(records, columns=list(_TYPES)).astype(_TYPES)


def split_by_hypothesis(
    rows: pd.DataFrame, measure: str, results: StudyResults
) -> Iterator[tuple[bool | None, pd.DataFrame]]:
    """Yield the non-null, the null and the unclassified conditions that have `measure`.

    A condition with no usable replication cannot be classified, and is counted with each.
    """
    has_value = ~np.isnan(to_floats(rows[results.column(measure)]))
    if not has_value.any():
        return
    is_null = to_floats(rows[results.column("is_null")])
    if measure in ("power", "type_i_error"):
        is_null = np.full(len(rows), float(measure == "type_i_error"))
    elif measure == "rejection_rate":
        # In a vector of null and non-null tests, this is a mixture of the two rates.
        has_value &= ~np.isnan(is_null) | np.isnan(to_floats(rows[results.column("type_i_error")]))
    has_failed = to_floats(rows["n_used"]) == 0
    for label, is_member in (
        (False, is_null == 0),
        (True, is_null == 1),
        (None, np.isnan(is_null)),
    ):
        if (is_member & has_value).any():
            yield label, rows[(is_member & has_value) | has_failed]


def _has_known_errors(study: Mapping[str, Any]) -> bool:
    """Summaries of one form cannot show how the errors of conditions that share data correlate."""
    simulate = study["simulate"]
    levels = (settings for factor in study["levels"].values() for settings in factor.values())
    shares_data = (
        simulate["parameters"]
        or simulate.get("share_data_over")
        or any("simulate" in settings for settings in levels)
        or any(name.startswith("simulate.") for name in study["factors"])
    )
    return bool(simulate["keep"] == "rows" or study["forms"] > 1 or not shares_data)


@dataclass(frozen=True)
class _VarianceAnalysis:
    results: StudyResults
    linkage: ErrorCorrelation
    factors: Sequence[str]
    has_known_errors: bool

    def compute_records(self, rows: pd.DataFrame, measure: str) -> Iterator[Record]:
        """Yield each term's share of the variance, followed by its marginal means.

        Shares are on the measure's scale, and leave out unstable conditions, one of which could
        hide every effect. Marginal means and medians are of the measure itself, and include those.
        """
        factorized = {
            name: pd.factorize(rows[name], use_na_sentinel=False) for name in self.factors
        }
        scaled = transform_measure(rows, measure, self.results)
        is_used = ~np.isnan(scaled.value) & ~scaled.is_unstable
        codes = {name: factor_codes[is_used] for name, (factor_codes, _) in factorized.items()}
        codes = {name: values for name, values in codes.items() if len(set(values)) > 1}
        if not codes:
            return
        directions = self.linkage.get_directions(measure, rows.index.to_numpy())
        scaled_noise = _Noise.from_directions(directions[is_used], scaled.mcse[is_used])
        value, mcse = get_measure(rows, measure, self.results)
        noise = _Noise.from_directions(directions, np.where(mcse < LARGEST_VALUE, mcse, np.nan))
        failure_counts = to_floats(rows["n_failed"])
        for term in _compute_shares(scaled.value[is_used], codes):
            beyond_noise = None
            if self.has_known_errors and np.isfinite(scaled.mcse[is_used]).any():
                term_codes = [codes[name] for name in term.factors]
                threshold = _compute_noise_threshold(scaled_noise, term_codes, term.df)
                beyond_noise = bool(term.share > 1e-12 and term.sum_of_squares > threshold)
            name = INTERACTION_SEPARATOR.join(term.factors)
            yield {
                "term": name,
                "scale": scaled.scale,
                "share": term.share,
                "beyond_noise": beyond_noise,
                "n_conditions": is_used.sum(),
                "n_unstable": scaled.is_unstable.sum(),
                "n_failed": failure_counts.sum(),
            }
            if len(term.factors) > 1 or len(factorized[name][1]) > MAX_LEVELS:
                continue
            for code, level in enumerate(factorized[name][1]):
                at_level = factorized[name][0] == code
                included = at_level & ~np.isnan(scaled.value)
                if count := int(included.sum()):
                    variance = (noise.by_batch[included].sum(axis=0) ** 2).sum()
                    variance += noise.independent_variance[included].sum()
                    yield {
                        "term": name,
                        "level": get_null_label(name) if pd.isna(level) else str(level),
                        "mean": value[included].mean(),
                        "mean_mcse": np.sqrt(variance) / count if self.has_known_errors else np.nan,
                        "median": np.median(value[included]),
                        "n_conditions": count,
                        "n_unstable": scaled.is_unstable[included].sum(),
                        "n_failed": failure_counts[at_level].sum(),
                    }


def _compute_shares(values: Floats, codes: Mapping[str, Codes]) -> list[_Term]:
    """Return each main effect and two-way interaction, with its Type II sum of squares.

    In a complete design that is the usual analysis of variance.
    """
    centred = values - values.mean()
    total, main_effects = centred @ centred, list(codes.values())
    if total <= 1e-24 * (values @ values):
        return [_Term((name,), np.nan, 0.0, 1) for name in codes]
    level_counts = {name: len(np.unique(factor_codes)) for name, factor_codes in codes.items()}
    is_complete = np.prod(list(level_counts.values()), dtype=float) == len(values)
    residuals = _compute_residuals(centred, main_effects, is_complete)
    gains: dict[tuple[str, ...], tuple[float, int]] = {}
    for name in codes:
        others = [factor_codes for other, factor_codes in codes.items() if other != name]
        reduced = _compute_residuals(centred, others, is_complete)
        gains[name,] = (reduced @ reduced - residuals @ residuals, level_counts[name] - 1)
    for first, second in combinations(codes, 2):
        pairs = _cross_codes(codes[first], codes[second])
        terms = [pairs] if is_complete else [pairs, *main_effects]
        extended = _compute_residuals(residuals, terms, is_complete)
        df = int(pairs.max()) + 2 - level_counts[first] - level_counts[second]
        gains[first, second] = (residuals @ residuals - extended @ extended, df)
    return [
        _Term(factors, max(gain / total, 0.0), float(gain), int(df))
        for factors, (gain, df) in gains.items()
        if df > 0
    ]


def _compute_noise_threshold(noise: _Noise, factors: Sequence[Codes], df: int) -> float:
    """Return the sum of squares that noise alone exceeds with probability `FALSE_POSITIVE_RATE`.

    The term's contrasts are taken of each batch's errors, so they cancel where data are shared.
    """
    batch_count = noise.by_batch.shape[1]

    def get_level_means(codes: Codes) -> Floats:
        bins = codes[:, None] * batch_count + np.arange(batch_count)
        sums = np.bincount(bins.ravel(), noise.by_batch.ravel()).reshape(-1, batch_count)
        return np.asarray((sums / np.bincount(codes).clip(1)[:, None])[codes])

    contrasts = get_level_means(factors[0]) - noise.by_batch.mean(axis=0)
    if len(factors) == 2:
        contrasts = (
            get_level_means(_cross_codes(*factors)) - contrasts - get_level_means(factors[1])
        )
    products = contrasts.T @ contrasts
    from_batches, from_independent = np.trace(products), df * noise.independent_variance.mean()
    expected = from_batches + from_independent
    if not expected > 0:
        return 0.0
    # Satterthwaite's degrees of freedom for the term, and those of an SE from so many batches.
    term_df = expected**2 / ((products**2).sum() + from_independent**2 / df)
    batch_df = 1e6
    if from_batches > from_independent:
        batch_df = max(int(np.count_nonzero(noise.by_batch.any(axis=0))) - 1, 1)
    return float(expected * fdtri(term_df, term_df * batch_df, 1 - FALSE_POSITIVE_RATE))


def _cross_codes(first: Codes, second: Codes) -> Codes:
    """Return a code for each pair of levels that occurs."""
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])


def _compute_residuals(values: Floats, terms: Sequence[Codes], is_orthogonal: bool) -> Floats:
    """Return least-squares residuals on some factors, by subtracting each one's means in turn."""
    level_sizes = [np.maximum(np.bincount(codes), 1) for codes in terms]
    residuals = values
    for _ in range(1 if is_orthogonal else 500):
        previous = residuals @ residuals
        for codes, sizes in zip(terms, level_sizes, strict=True):
            residuals = residuals - (np.bincount(codes, residuals) / sizes)[codes]
        if previous - residuals @ residuals <= 1e-12 * (values @ values):
            break
    return residuals
