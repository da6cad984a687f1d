"""The report page as a co-author uses it, in headless Chromium."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from study_harness import Project

from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.page_tables import serialise_table
from irtsim.study.report.parts import Table

LABEL = '=</script><img src=x onerror="window.hit=1">, "é"'
ANALYSIS = """
from irtsim import Estimate

def analyse(data):
    if data.cell["n_persons"] == 20 and data.replicate % 4 == 0:
        raise ValueError("<b>too few</b>")
    mean, se = data.theta.mean(), len(data.theta) ** -0.5
    return {"a": {"mu": Estimate(mean, 0, se)}, "b": {"mu": Estimate(2 * mean, 0, se), "n": 1}}
"""
STUDY = {
    "settings": {"n_items": 5},
    "factors": {
        "test": [{"label": LABEL, "model": "rasch"}, {"label": "plain", "model": "2pl"}],
        "target_rho": ["uncalibrated", 0.5, 0.6],
    },
    "simulate": {"n_persons": [20, 120], "replications": 8, "analyses": "mine.py:analyse"},
    "figures": {"max_performance": 1, "labels": {"mu": "the <i>mean</i>", "b": "Twice–over"}},
    "tables": {"name": "bias", "quantity": "mu", "measure": "bias", "across": "test"},
}
PHONE = {"width": 360, "height": 700}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("browser"))
    (project.directory / "mine.py").write_text(ANALYSIS)
    return project.build_report(STUDY)[0]


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=executable, args=arguments)


@pytest.fixture
def page(browser, results, tmp_path):
    """The report, away from the files beside it. Script errors and requests fail the test."""
    page, errors = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: request.url.startswith("http") and errors.append(request))
    page.goto((results.directory / "report.html").copy_into(tmp_path).as_uri())
    yield page
    assert not errors and page.evaluate("window.hit") is None
    page.close()


def activate_table(page, name="performance"):
    """Return the locators of the table's figure and of its visible rows."""
    figure = page.locator(f"figure.table[data-name={name}]")
    figure.scroll_into_view_if_needed()
    figure.locator(".dt-container").wait_for()
    return figure, figure.locator(".dt-container tbody tr")


def download_file(figure, button_name):
    with figure.page.expect_download() as download:
        figure.get_by_role("button", name=button_name).click()
    return download.value.path()


def extract_pdf_text(pdf_bytes):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    command = ["pdftotext", "-layout", "-", "-"]
    text = subprocess.run(command, input=pdf_bytes, capture_output=True, check=True).stdout
    return " ".join(text.decode().split())


def test_filters_every_level_selected_show_one_row(page, results):
    figure, visible_rows = activate_table(page)
    rows = results.table("performance")
    for row in rows.iloc[[0, 13, 25, len(rows) - 1]].to_dict("records"):
        target = "uncalibrated" if np.isnan(row["target_rho"]) else str(row["target_rho"])
        levels = [row["test"], target, str(row["n_persons"]), row["method"], row["quantity"]]
        for menu, level in zip(figure.locator(".tools select").all(), levels, strict=True):
            menu.select_option(label=level)
        expect(visible_rows).to_have_count(1)
        assert f"{row['mean']:.4f} ({row['mean_mcse']:.4f})" in visible_rows.inner_text()
        assert row["test"] in visible_rows.inner_text()
        headings = figure.locator(".dt-container th").all_inner_texts()
        assert ("bias" in map(str.strip, headings)) == (row["quantity"] == "mu")


def test_download_csv_sorted_table_equals_stored_table_in_that_order(page, results):
    figure, _ = activate_table(page)
    expected = pd.read_csv(results.directory / "tables/performance.csv")
    actual = pd.read_csv(download_file(figure, "Download CSV"))
    assert set(actual) == set(expected) and "'" + LABEL in set(actual["test"])
    pd.testing.assert_frame_equal(
        actual[expected.columns], expected, check_dtype=False, check_exact=True
    )
    figure.locator(".dt-container th", has_text="mean").first.click()
    expect(figure.locator(".dt-container th[aria-sort]")).to_have_count(1)
    sorted_means = pd.read_csv(download_file(figure, "Download CSV"))["mean"]
    assert sorted_means.tolist() == sorted(expected["mean"])


def test_search_numbers_and_prose_labels_find_their_rows(page, results):
    figure, _ = activate_table(page)
    rows = pd.read_csv(results.directory / "tables/performance.csv")

    def search_rows(query):
        figure.get_by_label("Search").fill(query)
        return pd.read_csv(download_file(figure, "Download CSV"))

    expected_by_query = {
        "20 persons": rows["n_persons"] == 20,
        "sample size 120": rows["n_persons"] == 120,
        "Bias of the <i>mean</i>": rows["bias"].notna(),
        "twice-over": rows["method"] == "b",
        "the <i>mean</i>": rows["quantity"] == "mu",
        "target 0.6, 120 persons": (rows["target_rho"] == 0.6) & (rows["n_persons"] == 120),
        "uncalibrated plain": rows["target_rho"].isna() & (rows["test"] == "plain"),
    }
    for query, is_expected in expected_by_query.items():
        assert search_rows(query)["mean"].tolist() == rows["mean"][is_expected].tolist(), query
    bias = rows["bias"].min()
    for query in (f"{bias:.4f}", f"{bias:.3f}".replace("-", "−")):
        biases = search_rows(query)["bias"].tolist()
        assert bias in biases and len(biases) < 5, query


def test_tab_key_wide_table_keeps_numbers_under_their_headings(page):
    figure, visible_rows = activate_table(page)
    figure.locator(".dt-container .scroll").focus()
    headings = figure.locator(".dt-container th")
    for _ in range(headings.count()):
        page.keyboard.press("Tab")
    assert figure.locator(".dt-container .scroll").evaluate("element => element.scrollLeft") > 0
    get_lefts = "cells => cells.map(cell => cell.getBoundingClientRect().left)"
    cells = visible_rows.first.locator("td")
    assert headings.evaluate_all(get_lefts) == cells.evaluate_all(get_lefts)


def test_phone_scrolled_tables_keep_row_labels_in_view(page):
    page.set_viewport_size(PHONE)
    figure, visible_rows = activate_table(page)
    label = visible_rows.first.locator("td").first
    expect(label).to_contain_text("uncalibrated, 20 persons, a, mu")
    wide_figure = page.locator("figure.wide")
    for scroller, cell in (
        (figure.locator(".dt-container .scroll"), label),
        (wide_figure.locator(".scroll"), wide_figure.locator("td").first),
    ):
        assert scroller.evaluate("element => (element.scrollLeft = 9999, element.scrollLeft)") > 0
        box = cell.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] < 0.7 * PHONE["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_print_filtered_table_has_selected_rows_and_notes(page, results):
    figure, _ = activate_table(page)
    figure.get_by_role("combobox", name="n persons").select_option(label="120")
    text = extract_pdf_text(page.pdf(format="A4"))
    assert "Filtered to 18 of 36 rows: n persons = 120." in text
    rows = results.table("performance", quantity="mu")
    for row in rows.to_dict("records"):
        entry = f"{row['empirical_se']:.4f}"
        assert (entry in text) or row["n_persons"] == 20
    omitted = rows.query("n_persons == 20")["empirical_se"]
    assert sum(f"{value:.4f}" in text for value in omitted) < len(omitted) / 2
    assert text.count("not printed: open it") == page.locator("details").count() > 0


def test_print_long_table_has_every_row(page):
    effects = page.locator("figure.table[data-name=effects]")
    row_count = effects.evaluate("figure => JSON.parse(figure.querySelector('script').text).length")
    assert effects.locator(".first-rows tbody tr").count() < row_count
    effects.evaluate("figure => figure.closest('details')?.setAttribute('open', '')")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(effects.locator(".printed tbody").first.locator("tr")).to_have_count(row_count)


def test_overview_failed_runs_are_counted(page, results):
    rows = results.table("replications")
    assert (rows["status"] == "error").sum() == 12
    expect(page.locator("#overview")).to_contain_text("96 analysis runs, of which 12 failed")
    expect(page.locator("#section-1")).to_contain_text("most often with 20 persons (12 of 48)")


def test_figure_buttons_page_alone_saves_svg_pdf_and_png(page, results):
    figure = page.locator("figure.figure").first
    expect(figure.locator("figcaption")).to_contain_text("Figure 1. Bias of the <i>mean</i>")
    stem = results.directory / "figures/mine_py_analyse_mu_bias"
    for suffix in ("svg", "pdf"):
        actual = download_file(figure, f"Save as {suffix.upper()}").read_bytes()
        assert actual == stem.with_suffix(f".{suffix}").read_bytes()

    png = Image.open(io.BytesIO(download_file(figure, "Save as PNG").read_bytes()))
    expected = Image.open(stem.with_suffix(".png"))
    assert png.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert png.width / 300 == pytest.approx(expected.width / expected.info["dpi"][0], abs=0.01)
    thumbnails = [np.ravel(image.convert("L").resize((90, 60))) for image in (png, expected)]
    assert np.corrcoef(thumbnails)[0, 1] > 0.95

    figure.get_by_role("button", name="Enlarge").click()
    enlarged_width = page.locator("dialog img").bounding_box()["width"]
    assert enlarged_width > figure.locator("img").bounding_box()["width"]


def test_figure_buttons_folded_figure_saves_pdf(page):
    details = page.locator("details:has(figure.figure)").first
    details.locator("summary").click()
    assert "the <i>mean</i>" in extract_pdf_text(download_file(details, "Save as PDF").read_bytes())


def test_copy_for_word_wide_table_has_caption_entries_and_note(page):
    page.evaluate(
        "addEventListener('copy', e => window.copied = e.clipboardData.getData('text/html'))"
    )
    figure = page.locator("figure.wide")
    figure.get_by_role("button", name="Copy for Word").click()
    copied = page.evaluate("window.copied")
    assert "Bias of the &lt;i&gt;mean&lt;/i&gt;" in copied and "pinned" not in copied
    assert figure.locator("td").last.inner_text() in copied
    assert "replications gave no value (up to 25% in one condition)" in copied


def test_serialise_table_over_budget_says_how_many_rows_it_holds(results):
    table = Table("long", pd.DataFrame({"x": np.arange(5000.0)}))
    variables = serialise_table(table, ReportLabels(results), 2000, "tables")
    assert variables["data"]["length"] == 2000
    assert "2,000 of its 5,000 rows" in variables["caption"]
