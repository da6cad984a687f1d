import csv

import numpy as np
import pandas as pd
import pytest
from latex_harness import compile_latex

from irtsim.study.report.parts import Table
from irtsim.study.summaries.text import (
    CHUNK_ROWS,
    format_latex,
    format_markdown,
    write_text_formats,
)

TABLE = pd.DataFrame(
    {
        "cell": ["00ff", "01ab", "02cd"],
        "label": ["=1+1", "<b>a|b</b>\n_c_", r"50%_&\x"],
        "printed": ["-0.0748", None, "-1+A1"],
        "target_rho": [0.8, 0.81255, 0.9],
        "bias": [-0.123456789, 3e-9, np.nan],
        "bias_mcse": [0.01, np.nan, np.nan],
        "coverage": np.nan,
    }
)


def test_write_text_formats_csv_keeps_digits_and_escapes_formulas(tmp_path):
    write_text_formats(TABLE, tmp_path / "table")
    with (tmp_path / "table.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["'=1+1", *TABLE["label"][1:]]
    assert [row["printed"] for row in rows] == ["-0.0748", "", "'-1+A1"]
    assert float(rows[0]["bias"]) == -0.123456789


def test_format_markdown_special_characters_are_escaped():
    assert "".join(format_markdown(TABLE, exact=["target_rho"])).splitlines() == [
        "| label | printed | target_rho | bias |",
        "| :--- | :--- | ---: | ---: |",
        "| =1+1 | -0.0748 | 0.8 | -0.1235 (0.0100) |",
        r"| \<b\>a\|b\</b\> \_c\_ |  | 0.81255 | 3.00e-09 |",
        r"| 50%\_\&\\x | -1+A1 | 0.9 |  |",
    ]


def test_format_latex_special_characters_are_escaped():
    lines = "".join(format_latex(TABLE)).splitlines()
    assert lines[0] == r"\begin{longtable}{llrr}"
    assert r"label & printed & target\_rho & bias \\" in lines
    assert r"50\%\_\&\textbackslash{}x & -1+A1 & 0.9000 &  \\" in lines


def test_write_text_formats_several_chunks_writes_every_row(tmp_path):
    row_count = 2 * CHUNK_ROWS + 1
    long_frame = pd.DataFrame({"n": np.arange(row_count), "late": [None] * (row_count - 1) + ["x"]})
    write_text_formats(long_frame, tmp_path / "long")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "long.csv"), long_frame)
    lines = (tmp_path / "long.md").read_text().splitlines()
    assert (len(lines), lines[-1]) == (row_count + 2, f"| {row_count - 1} | x |")


def test_format_latex_any_character_compiles(tmp_path):
    codes = [*range(1, 0x250), *range(0x370, 0x460), *range(0x2000, 0x2270), 0x4E2D, 0x1F600]
    labels = ["Δ ≥ −1", *("".join(map(chr, codes[i : i + 8])) for i in range(0, len(codes), 8))]
    write_text_formats(pd.DataFrame({"β₁": labels}), tmp_path / "table")
    assert r"$\Delta$ $\geq$ $-$1" in (tmp_path / "table.tex").read_text("utf-8")
    compile_latex((tmp_path / "table.tex").read_text("utf-8"), tmp_path, "booktabs,longtable")


@pytest.mark.parametrize("label_count", [0, 2, 9])
def test_format_latex_many_columns_fit_the_page(label_count, tmp_path):
    rng = np.random.default_rng(label_count)
    columns = {f"factor_{i}": ["latent_regression", "WWW"] for i in range(label_count)}
    for index in range(14):
        columns[f"median_abs_error_{index}"] = rng.normal(size=2) * 10
        columns[f"median_abs_error_{index}_mcse"] = rng.random(2)
    frame = pd.DataFrame(columns | {"message": ["The fit did not converge. " * 6, "x" * 90]})
    text = compile_latex("".join(format_latex(frame)), tmp_path, "booktabs,longtable")
    for value in frame.select_dtypes("number").to_numpy().ravel():
        assert f"{value:.4f}" in text


def test_table_meaningful_index_becomes_column():
    frame = pd.DataFrame({"bias": [0.1, 0.2]})
    assert list(Table("t", frame).frame) == ["bias"]
    assert Table("t", frame.describe()).frame["row"][:2].tolist() == ["count", "mean"]
    assert Table("t", frame.set_axis([200, 500])).frame["row"].tolist() == [200, 500]
