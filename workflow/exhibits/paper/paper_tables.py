"""The paper's tables, whose values are also recorded for the comparison with published ones."""

import pandas as pd

from irtsim.study.report.parts import Table, make_file_name


class MeasureRegistry:
    """Records each `Measure` under its (table, row, quantity) key, with its study."""

    def __init__(self):
        self.measures = {}

    def add_rows(self, study, title, rows):
        """Record (row, {quantity: Measure}) pairs, and return them as a list."""
        rows = list(rows)
        for row, measures in rows:
            self.measures |= {(title, row, key): (study, value) for key, value in measures.items()}
        return rows

    def add_table(self, study, title, rows, caption, name=None):
        rows = self.add_rows(study, title, rows)
        return build_measure_table(
            name or make_file_name(title).lower(), rows, f"{title}: {caption}"
        )


def is_count(quantity):
    return quantity.startswith("n_") or quantity.endswith("_unreachable")


def build_measure_table(name, rows, caption):
    """Tabulate (row, {quantity: Measure}) pairs, with the n of the first quantity."""
    records = []
    for row, measures in rows:
        record = {"row": row, "n": next(iter(measures.values())).n}
        for quantity, measure in measures.items():
            record[quantity] = round(measure.value) if is_count(quantity) else measure.value
            if measure.se > 0 and not is_count(quantity):
                record[f"{quantity}_mcse"] = measure.se
        records.append(record)
    return Table(name, pd.DataFrame(records), caption)
