import json
import re
import shutil
import subprocess
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

from qmodels import InputError, compare
from qmodels.report import page as page_module

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot resolve the levels")


class Page(HTMLParser):
    """A report's tags, addresses and text, and the text of each of its plots."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text, self.plots = set(), [], "", {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.addresses += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "img":
            svg = ElementTree.fromstring(b64decode(attributes["src"].partition(",")[2]))
            self.plots[attributes["alt"]] = [text.text for text in svg.findall(".//{*}text")]

    def handle_data(self, data):
        self.text += data


def make_data(n_rows=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.normal(size=n_rows), "signal": rng.uniform(size=n_rows)})
    return X, pd.Series(8 * X["signal"] + rng.normal(size=n_rows), name="height")


@pytest.fixture(scope="module")
def result():
    return compare(*make_data(), ["linear"])


def test_the_page_has_every_part_and_needs_no_other_file(result, tmp_path):
    settings = mpl.rcParams.copy()
    result.to_html(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert all(address.startswith("data:") for address in page.addresses)
    assert "linear wins" in page.text
    assert f"{result.leaderboard.loc['linear', 'coverage']:.1%}" in page.text
    assert {
        "Nominal against actual coverage: all models",
        "Width of the intervals: all models",
        "Truth, median and band: linear",
        "Coverage by prediction: linear",
        "Coverage by feature: linear",
        "Calibration by level: linear",
        "Rank histogram: linear",
        "Loss above the leader's: the ranking",
        "Loss against time taken: the ranking",
        "What linear relies on: the ranking",
    } < page.plots.keys()
    assert "signal" in page.plots["Fan chart: linear"]
    assert result.data.fingerprint() in page.text
    assert f"numpy {np.__version__}" in page.text
    assert mpl.rcParams.copy() == settings


def test_the_user_can_name_the_feature(result):
    assert "noise" in Page(result.to_html(feature="noise")).plots["Fan chart: linear"]
    with pytest.raises(InputError, match="Did you mean 'noise'"):
        result.to_html(feature="nosie")


def test_the_users_text_stays_text():
    X, y = make_data()
    target, feature, model = r"$\bad{ or US$", "<b>面积</b>\x01", "<script>alert(1)</script>"
    X = pd.DataFrame({feature: np.where(X["signal"] > 0.5, "$5-$9", "<i>")})
    with pytest.warns(UserWarning, match="failed"):
        result = compare(X, y.rename(target), {model: "linear", "<u>": object()})
    page = Page(result.to_html())
    assert not page.tags & {"script", "b", "i", "u"}
    assert model in page.text
    assert "<u> failed" in page.text
    assert {target, "<b>面积</b> ", "$5-$9", "<i>"} <= set(page.plots[f"Fan chart: {model}"])


def test_the_page_does_not_grow_with_the_rows():
    small, large = (compare(*make_data(n_rows), [], cv=2).to_html() for n_rows in (1000, 50_000))
    assert len(large) < 1.2 * len(small) < 500_000


X, Y = make_data(60)
DAYS = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})


@pytest.mark.parametrize(
    ("X", "y", "options", "n_plots"),
    [
        pytest.param(X.to_numpy(), Y.to_numpy(), {"quantiles": [0.9]}, 7, id="one level"),
        pytest.param(X, Y, {"quantiles": [0.4, 0.6]}, 9, id="no median"),
        pytest.param(X[:3], Y[:3], {}, 8, id="three rows"),
        pytest.param(X.where(X > 0.3), Y * 0, {}, 9, id="gaps and a constant target"),
        pytest.param(X * np.nan, Y, {}, 7, id="no feature has values"),
        pytest.param(X.astype(str), Y.round(), {}, 7, id="free text and ties"),
        pytest.param(DAYS, Y, {"time": "day", "cv": 2}, 13, id="dates"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_awkward_data_still_gives_every_plot_that_it_can(X, y, options, n_plots):
    page = Page(compare(X, y, [], **options).to_html())
    assert len(page.plots) == n_plots
    assert "nan" not in page.text.lower().split()


def test_past_its_budget_the_page_has_only_words_on_the_weaker_models(result, monkeypatch):
    monkeypatch.setattr(page_module, "CHART_BYTES", 200_000)
    page = Page(result.to_html())
    assert "Fan chart: linear" in page.plots
    assert "Fan chart: constant" not in page.plots
    assert "Its charts are left out" in page.text


# A frame, because the headless window itself cannot be as narrow as a phone.
PROBE = """<body><script>
const measures = [];
for (const width of [360, 1280]) {
  const frame = Object.assign(document.createElement("iframe"), {width, srcdoc: %s});
  frame.onload = () => {
    const page = frame.contentDocument, root = page.documentElement, images = [...page.images];
    measures.push({
      overflow: root.scrollWidth - root.clientWidth,
      broken: images.filter(image => !image.naturalWidth).length,
      narrowest: Math.min(...images.map(image => image.clientWidth)),
      scripts: page.scripts.length,
      heading: page.querySelector("h1").innerText,
    });
    document.title = JSON.stringify(measures);
  };
  document.body.append(frame);
}
</script>"""


def chromium(folder, *arguments):
    options = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={folder / 'user'}"]
    options += ["--disable-background-networking", "--disable-component-update"]
    return subprocess.run(
        ["chromium", *options, *arguments], capture_output=True, text=True, check=True, timeout=120
    ).stdout


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed.")
def test_chromium_shows_the_page_on_a_phone_a_laptop_and_paper(tmp_path):
    X, y = make_data(400)
    models = {"<script>alert(1)</script>" + "long" * 20: "linear"}
    options = {"groups": np.arange(400) % 8, "time": np.arange(400), "cv": 2}
    html = compare(X, y.rename("x" * 80), models, **options).to_html()
    (tmp_path / "probe.html").write_text(PROBE % json.dumps(html).replace("<", r"\u003c"))
    shown = chromium(tmp_path, "--dump-dom", (tmp_path / "probe.html").as_uri())
    measures = json.loads(re.search("<title>(.*?)</title>", shown)[1])
    assert len(measures) == 2
    for found in measures:
        assert (found["overflow"], found["broken"], found["scripts"]) == (0, 0, 0)
        assert found["narrowest"] > 300
        assert found["heading"] == "Quantile models of " + "x" * 80
    (tmp_path / "report.html").write_text(html, encoding="utf-8")
    paper = tmp_path / "report.pdf"
    chromium(tmp_path, f"--print-to-pdf={paper}", (tmp_path / "report.html").as_uri())
    assert 2 <= len(re.findall(rb"/Type /Page\b", paper.read_bytes())) <= 6


def test_a_floor_that_is_never_breached_is_explained():
    X, y = make_data()
    rain = compare(X, (y - 4).clip(lower=0), [], quantiles=[0.05, 0.95], time=range(len(y)))
    text = Page(rain.to_html()).text
    assert "make up any shortage" in text
    assert "-0.0" not in text


def test_a_tie_with_the_baseline_speaks_only_of_the_leader():
    X, y = make_data()
    tied = compare(X[["signal"]], y - 7.2 * X["signal"], ["linear"])
    assert tied.contenders == ["linear", "constant"]
    assert "Even the leader does not clearly beat" in repr(tied)
