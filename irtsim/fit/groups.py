"""The data of a fit with several groups or fixed items, and their layout in a parameter table."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from irtsim.alignment import Indices, align_rows, format_label, get_row_index
from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.fit.categories import Categories
from irtsim.fit.fixed_items import FixedItems
from irtsim.fit.group_objective import GroupProblem
from irtsim.fit.mixed import group_items_by_model
from irtsim.fit.objective import Problem
from irtsim.fit.parameter_table import ParameterTable
from irtsim.fit.patterns import MISSING, build_indicators, mask_answered, pool_patterns
from irtsim.items import ItemBank
from irtsim.items.names import (
    build_item_mask,
    get_column_names,
    make_default_names,
    parse_item_list,
)
from irtsim.kernel import find_model
from irtsim.kernel.parameter import Prior
from irtsim.limits import MAX_GROUPS, check_limit

ALL_PERSONS = "all"
"""The name of the only group of a fit without `groups`."""


def read_groups(groups: Any, responses: object, person_count: int) -> dict[str, Indices]:
    """Return each group's rows, by name.

    Text is in order of appearance, numbers are sorted, and a categorical keeps its declared order.
    """
    groups = align_rows(groups, responses, "groups")
    labels = np.asarray(groups, None if hasattr(groups, "dtype") else object)
    if labels.shape != (person_count,):
        raise InputError(
            f"groups needs a label for each of {person_count:,} persons, not shape {labels.shape}"
        )
    values = labels.tolist()
    try:
        distinct = dict.fromkeys(values)
    except TypeError:
        raise InputError("groups needs one number or text for each person") from None
    for value in distinct:
        if value is None or format_label(value) in ("", "nan", "<NA>", "NaT"):
            row = next(row for row, other in enumerate(values) if other is value)
            raise InputError(f"groups: person {row + 1} has no label")
    has_text = not all(isinstance(value, Real) for value in distinct)
    declared = getattr(getattr(groups, "dtype", None), "categories", ())
    names = list(
        dict.fromkeys(map(format_label, [*declared, *(distinct if has_text else sorted(distinct))]))
    )
    check_limit("the number of groups", len(names), MAX_GROUPS)
    indices = {value: names.index(format_label(value)) for value in distinct}
    membership = np.fromiter(map(indices.__getitem__, values), np.intp, person_count)
    return {name: np.flatnonzero(membership == index) for index, name in enumerate(names)}


class GroupLayout(NamedTuple):
    """A model for `GroupData`. Its arrays by item cover all columns of the responses."""

    problem: GroupProblem
    item_columns: Indices
    """Groups by items: the table's column, or −1 for an item that is constant."""
    column_items: Indices
    """The item that each column of the table belongs to."""
    observed: list[Categories]
    """For each group, the categories that were chosen: in any group, for an anchor item."""
    fitted: list[Categories]


class GroupData:
    """Validated responses by group, from which a model is built for any set of anchor items."""

    def __init__(
        self,
        responses: ArrayLike,
        codes: NDArray[np.int8],
        model_names: Sequence[str],
        priors: Mapping[str, Prior],
        groups: ArrayLike | None,
        bank: ItemBank | None,
    ) -> None:
        person_count, self.item_count = codes.shape
        self.item_names = get_column_names(responses)
        self.person_index = get_row_index(responses)
        self.has_groups = groups is not None
        self.rows = {ALL_PERSONS: np.arange(person_count)}
        if groups is not None:
            self.rows = read_groups(groups, responses, person_count)
        self.codes = [codes[rows] for rows in self.rows.values()]
        for name, group_codes in zip(self.rows, self.codes, strict=True):
            if group_codes.max(initial=MISSING) == MISSING:
                raise InputError(f"groups: the group {name!r:.60} is empty: it has no responses")
        self._priors = priors
        self._is_mixed = len(set(model_names)) > 1
        self.model_names = np.broadcast_to(model_names, self.item_count)
        self.fixed = None
        code_count = max(int(codes.max()), 1) + 1
        if bank is not None:
            self.fixed = FixedItems.from_bank(
                bank, self.item_names, codes, self.model_names.tolist()
            )
            code_count = max(code_count, int(self.fixed.category_counts.max()))
        # Groups by items by codes.
        self.is_chosen = np.array(
            [[(part == code).any(axis=0) for code in range(code_count)] for part in self.codes]
        ).swapaxes(1, 2)
        self.is_answered = self.is_chosen.any(axis=2)
        self._problem_cache: dict[tuple[int, bytes, int], Problem] = {}

    def read_anchors(self, anchor_items: Sequence[str | int] | None) -> Mask:
        """Return the items that are equal in all groups, which include any fixed items."""
        if anchor_items is None:
            return np.ones(self.item_count, bool)
        try:
            entries = parse_item_list(anchor_items)
        except ValueError as error:
            raise InputError(f"anchor_items {error}") from None
        if any(isinstance(entry, bool | np.bool_) for entry in anchor_items):
            raise InputError("anchor_items needs names or numbers from 1, not a boolean mask")
        names = self.item_names or make_default_names(self.item_count)
        is_anchor = build_item_mask(entries, names, "anchor_items")
        return is_anchor | self.fixed.mask if self.fixed else is_anchor

    def build_layout(self, is_anchor: Mask, *, share_parameters: bool = False) -> GroupLayout:
        """Return the model in which only the items `is_anchor` are equal in all groups.

        With `share_parameters`, so are every item's declared parameters, such as its asymptotes.
        """
        observed, fitted = self._find_categories(is_anchor)
        step_counts = np.array([categories.counts for categories in fitted]) - 1
        has_column = step_counts > 0
        has_column[1:, is_anchor] = False
        column_items = np.nonzero(has_column)[1]
        if not len(column_items):
            raise InputError("responses has no item whose responses vary")
        item_columns = np.full(has_column.shape, -1)
        item_columns[has_column] = np.arange(len(column_items))
        item_columns[1:, is_anchor] = item_columns[0, is_anchor]
        model_names = self.model_names[column_items if self._is_mixed else slice(1)].tolist()
        table = ParameterTable.from_item_sets(
            group_items_by_model(model_names), step_counts[has_column], self._priors
        )
        fixed_columns = np.zeros(len(column_items), bool)
        if self.fixed:
            fixed_columns = self.fixed.mask[column_items]
            table = table.remove_priors(fixed_columns)
        problems, columns = [], []
        for group, name in enumerate(self.rows):
            is_included = self.is_answered[group] & (item_columns[group] >= 0)
            if not is_included.any():
                raise InputError(f"groups: the group {name!r:.60} has no item whose responses vary")
            columns.append(item_columns[group, is_included])
            categories = Categories(fitted[group].is_used & is_included[:, None])
            problems.append(self._get_problem(group, categories, table, columns[-1]))
        sources = np.arange(table.is_fixed.size).reshape(table.is_fixed.shape)
        if share_parameters and (rows := table.untied_parameter_rows):
            first_columns = (column_items[:, None] == column_items).argmax(axis=1)
            cells = sources.copy()
            sources[rows] = cells[rows][:, first_columns]
            table = table.fix_cells(sources != cells)
        problem = GroupProblem(table, tuple(problems), tuple(columns), fixed_columns, sources)
        return GroupLayout(problem, item_columns, column_items, observed, fitted)

    def _find_categories(self, is_anchor: Mask) -> tuple[list[Categories], list[Categories]]:
        """Return `GroupLayout.observed` and `GroupLayout.fitted`."""
        is_used = np.where(is_anchor[:, None], self.is_chosen.any(axis=0), self.is_chosen)
        if self.fixed:
            in_bank = np.arange(is_used.shape[2]) < self.fixed.category_counts[:, None]
            is_answered = self.is_answered.any(axis=0)[self.fixed.mask, None]
            is_used[:, self.fixed.mask] = in_bank & is_answered
        observed = [Categories(part) for part in is_used]
        if not find_model(self.model_names[0])[1].common_steps:
            return observed, observed
        pooled = Categories(np.vstack(list(is_used))).pool_items()
        if self.fixed and pooled.counts.max() > self.fixed.category_counts.min():
            raise InputError(
                f"fixed_items have {self.fixed.category_counts.min()} categories, but responses "
                f"has {pooled.counts.max()}. Under {self.model_names[0]} all items have the same"
            )
        return observed, [Categories(part) for part in pooled.is_used.reshape(is_used.shape)]

    def _get_problem(
        self, group: int, categories: Categories, table: ParameterTable, columns: Indices
    ) -> Problem:
        """Return a group's problem. Layouts that give it the same categories share one object."""
        key = group, categories.is_used.tobytes(), len(table.is_fixed)
        if key not in self._problem_cache:
            group_table = table.select_columns(columns)
            converted = categories.convert_codes(self.codes[group])
            patterns = pool_patterns(
                build_indicators(converted, table.n_steps),
                mask_answered(converted),
                len(columns),
                by_sum_score=group_table.has_sufficient_sum_score,
            )
            self._problem_cache[key] = Problem(patterns, group_table)
        return self._problem_cache[key]
