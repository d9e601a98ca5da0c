import json

import matplotlib
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from edge.errors import DataError
from edge.images import encode_image
from edge.tables import read_table
from host_tools.calibration import Estimate
from host_tools.reports.figures import Figure
from host_tools.reports.folder import claim_folder
from host_tools.reports.metrics import to_json
from host_tools.reports.page import (
    Caution,
    Gallery,
    Headline,
    Picture,
    Report,
    Section,
    write_report,
)
from host_tools.reports.tables import Column, Table
from tests.support.programs import find_program

AWKWARD = '=1+1 <b id="x">$a_b^{$</b> & 5% \\input{x}'
TABLE = Table(
    "scores",
    AWKWARD,
    [Column("Name"), Column("Accuracy", ".1%", "Test"), Column("Count", group="Test")],
    [[AWKWARD, Estimate(0.5, 0.25, 0.75), np.int64(1200)], ["[b]", Estimate(np.nan), None]],
)


def draw(canvas):
    axes = canvas.subplots()
    axes.plot([1, 3, 2])
    axes.set_title(AWKWARD)


PICTURE = Picture(encode_image(np.zeros((8, 8, 3), np.uint8), ".jpg"), AWKWARD, AWKWARD)
BLOCKS = [AWKWARD, Caution(AWKWARD), TABLE, Figure("line", AWKWARD, draw, data=TABLE)]
REPORT = Report(
    AWKWARD,
    AWKWARD,
    {AWKWARD: AWKWARD},
    [Section(AWKWARD, [*BLOCKS, Gallery(AWKWARD, [PICTURE])])],
    [Headline(Column(AWKWARD), 0.5, AWKWARD)],
    [AWKWARD],
)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_equal_reports_are_equal_bytes_whatever_the_date_or_settings(tmp_path, monkeypatch):
    write_report(REPORT, tmp_path / "first")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"axes.facecolor": "red"}):
        write_report(REPORT, tmp_path / "second")
    assert len(contents(tmp_path / "first")) == 6
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


def test_a_new_report_removes_the_old_ones_files_and_no_others(tmp_path):
    write_report(REPORT, tmp_path)
    (tmp_path / "figures/mine.svg").write_text("")
    write_report(Report("", "", {}, []), tmp_path)
    assert sorted(path.name for path in contents(tmp_path)) == ["mine.svg", "report.html"]


def test_ctrl_c_while_drawing_leaves_the_earlier_report_whole(tmp_path):
    def interrupt(_canvas):
        raise KeyboardInterrupt

    write_report(REPORT, tmp_path)
    earlier = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write_report(Report("", "", {}, [Section("", [Figure("new", "", interrupt)])]), tmp_path)
    assert contents(tmp_path) == earlier


def test_a_folder_belongs_to_one_command(tmp_path):
    claim_folder(tmp_path, "evaluate")
    (tmp_path / "metrics.json").write_text("{}")
    claim_folder(tmp_path, "evaluate")
    with pytest.raises(DataError, match="already holds metrics"):
        claim_folder(tmp_path, "calibration")


def test_page_stands_alone_and_text_stays_text(tmp_path):
    alone = write_report(REPORT, tmp_path / "report").rename(tmp_path / "mailed.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_program("chromium", "chromium-browser")
        )
        page = browser.new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(alone.as_uri())
        assert requests == [alone.as_uri()]
        assert page.locator("#x").count() == 0
        assert page.title() == page.inner_text("h1") == page.inner_text("td") == AWKWARD
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True, True]


def test_csv_has_plain_numbers_and_no_formula(tmp_path):
    text = TABLE.to_csv()
    assert "\n=" not in text.replace('"', "")
    (tmp_path / "scores.csv").write_text(text)
    first, second = read_table(tmp_path / "scores.csv", ["name"]).rows
    assert list(first.cells.values()) == [AWKWARD, "0.5", "0.25", "0.75", "1200"]
    assert second["test_accuracy"] == second["test_count"] == ""


def test_latex_is_escaped():
    latex = TABLE.to_latex()
    assert r"\$a\_b\textasciicircum{}\{\$" in latex
    assert r"\& 5\% \textbackslash{}input\{x\} & 50.0\% & 1,200" in latex
    assert "\n{[}b{]} & -- & --" in latex


@pytest.mark.parametrize(
    ("estimate", "text"), [(Estimate(0, -0.1, 0.2), "−10.0 to 20.0%"), (Estimate(0.5), "")]
)
def test_interval_text(estimate, text):
    assert Column("", ".1%").interval(estimate) == text


def test_json_is_strict():
    text = to_json({"a": np.array([np.nan, 1]), "b": {"c": np.float32(0.5)}})
    assert json.loads(text) == {"a": [None, 1], "b": {"c": 0.5}}
