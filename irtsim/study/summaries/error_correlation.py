"""How the Monte Carlo errors of different conditions correlate.

Conditions share forms, and often persons, so the error of a mean over conditions is not that of
independent ones. Whatever they share, they share within one form or, with one form, within one
replicate number. Those are assigned to a few batches, and each condition keeps the direction of its
error over the batches. Directions times standard errors then add up as the errors themselves do.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtsim.arrays import Floats
from irtsim.study.summaries.measures import Codes, Grouped
from irtsim.study.summaries.results import StudyResults

MAX_BATCHES = 100


class ErrorCorrelation:
    def __init__(self, results: StudyResults) -> None:
        studies = {name: study for name, study in results.studies.items() if study["simulate"]}
        self._multi_form_studies = [name for name, study in studies.items() if study["forms"] > 1]
        unit_counts = (
            study["forms"] if study["forms"] > 1 else study["simulate"]["replications"]
            for study in studies.values()
        )
        self._batch_count = min(max(unit_counts, default=1), MAX_BATCHES)
        self._chunks: list[dict[str, NDArray[np.float32]]] = []
        self._starts = [0]

    def add_groups(
        self, rows: pd.DataFrame, groups: Grouped, influences: Mapping[str, Floats]
    ) -> Codes:
        """Store the directions of `groups`, and return the groups' numbers.

        `influences` holds, for each measure, the values of whose mean it is a function.
        """
        by_form = rows["study"].isin(self._multi_form_studies).to_numpy()
        replicate = rows["replicate"].to_numpy(np.int64) if "replicate" in rows else 0
        batch = np.where(by_form, rows["form"].to_numpy(np.int64), replicate) % self._batch_count
        directions, size = {}, groups.n_groups * self._batch_count
        for measure, values in influences.items():
            if len((sample := groups.with_values(values)).values):
                bins = (sample.group * self._batch_count + batch[~np.isnan(values)]).astype(
                    np.int64
                )
                flat_sums = np.bincount(bins, sample.weight * sample.residuals, size)
                sums = flat_sums.reshape(-1, self._batch_count)
                length = np.linalg.norm(sums, axis=1, keepdims=True)
                has_error = (
                    length > 1e-12 * sample.sum_by_group(np.abs(sample.values))[:, None]
                ) & (length < np.inf)
                directions[measure] = np.where(
                    has_error, sums / np.where(has_error, length, 1), 0
                ).astype("f4")
        self._chunks.append(directions)
        self._starts.append(self._starts[-1] + groups.n_groups)
        return np.arange(self._starts[-2], self._starts[-1])

    def get_directions(self, measure: str, numbers: Codes) -> Floats:
        """Return a unit vector for each condition, or 0 where it has one batch or no error."""
        measure = "rmse" if measure == "mse" else measure  # Both follow the squared errors.
        directions = np.zeros((len(numbers), self._batch_count))
        chunks = np.searchsorted(self._starts, numbers, "right") - 1
        for chunk_index in np.unique(chunks).tolist():
            if measure in self._chunks[chunk_index]:
                row_indices = numbers[chunks == chunk_index] - self._starts[chunk_index]
                directions[chunks == chunk_index] = self._chunks[chunk_index][measure][row_indices]
        return directions
