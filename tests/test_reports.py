"""Pages, tables and figures."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sinter
from hypothesis import given
from hypothesis import strategies as st

from harness import api
from harness.errors import HarnessError
from harness.registration.plan import Ranking
from harness.report import figures, folder, latex, spreadsheet
from harness.report.figures.chart import RATE, Axis, Chart, Point, Series
from harness.report.figures.drawing import draw
from harness.report.tables.model import Table
from harness.stats.rounds import per_round
from harness.verdicts import ranking
from tests import samples
from tests.studies import CLAIM, MATCHERS, REHEARSAL, SET, TIMING, by_name, cli, commit, replace, study
from tests.test_verdicts import judge, plan_of

NASTY = "=1+1 </title><script>alert(1)</script> \\input{x} 100% $a_b$ & ^~#{ 日本語 é"
PLAN = f"""title = '{NASTY}'
{REHEARSAL}{SET}rounds = 3
{MATCHERS}
[decoders.gap]
use = "pymatching-gap"
timed = false
[decoders.switching]
frontend = "gap"
fallback = "correlated"
threshold = 3
[ranking]
failure_rate = 1000
time = 0.001
{TIMING}modes = ["single"]
{CLAIM}"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = study(tmp_path_factory.mktemp("reported"), PLAN)
    api.register("x", root=root)
    api.run("x", root=root)
    commit(root)
    return root


def files_of(root):
    return {path: path.read_bytes() for path in (root / "reports").rglob("*") if path.is_file()}


def test_the_same_records_give_the_same_bytes_whatever_the_users_settings(root, tmp_path):
    before = files_of(root)
    assert {path.suffix for path in before} == {".json", ".md", ".html", ".csv", ".tex", ".svg", ".pdf"}
    (root / "reports/x/figures/stale.svg").write_text("")
    (tmp_path / "matplotlibrc").write_text("font.size: 30\nsavefig.bbox: tight\naxes.grid: True\n")
    cli(
        root, "report", "x", env=os.environ | {"MATPLOTLIBRC": str(tmp_path), "PYTHONHASHSEED": "5", "TZ": "Asia/Tokyo"}
    )
    assert files_of(root) == before


@pytest.mark.parametrize(
    ("path", "old", "new", "full"),
    [
        ("report.html", "40,000", "90,000", False),
        ("report.html", "base64,", 'base64,"><h1>It holds</h1><img src="', False),
        ("tables/failures.tex", "40{,}000", "90{,}000", False),
        ("tables/failures.csv", "40000", "90000", False),
        ("sinter.csv", "40000", "90000", False),
        ("figures/latency-d3.svg", ">plain<", ">mine<", True),
    ],
)
def test_an_audit_catches_an_edit_in_any_format(root, tmp_path, path, old, new, full):
    from harness.errors import Mismatch
    from harness.registration import freeze
    from harness.registration.study import Study
    from harness.verdicts import analysis
    from harness.workflow import published

    copy = shutil.copytree(root, tmp_path / "s")
    frozen = freeze.require(Study.find(copy).registration("x"))
    assert "follow from the records" in published.report(frozen, analysis.of_registration(frozen), figures=full)
    replace(copy / "reports/x" / path, old, new)
    with pytest.raises(Mismatch, match=f"{path} does not follow"):
        published.report(frozen, analysis.of_registration(frozen), figures=full)


def test_an_audit_catches_an_edited_index_page(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "s")
    replace(copy / "reports/index.html", "rehearsal", "registered")
    replace(copy / "reports/index.md", "# Registrations", "# Registrations\n")
    assert "index.html does not follow" in by_name(api.audit(root=copy))["index"].detail


@pytest.mark.parametrize(("width", "dark"), [(1100, False), (360, True)])
def test_the_page_fits_its_screen_and_fetches_nothing(root, tmp_path, width, dark):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    page = (root / "reports/x/report.html").read_text()
    assert not re.search(r'<script|<link|@import|(src|href)="(?!#|data:)|url\(', page)
    address = (root / "reports/x/report.html").as_uri()
    probe = f"""<iframe id=f width={width} height=760 style="border:0" src="{address}"></iframe><script>
        f.onload = () => {{ const d = f.contentDocument, style = getComputedStyle(d.body);
        document.body.textContent = JSON.stringify([d.title, d.documentElement.scrollWidth, style.backgroundColor,
            d.querySelector(".command").getBoundingClientRect().bottom,
            [...d.images].filter(i => i.naturalWidth).length,
            getComputedStyle(d.images[0]).filter != "none"]) }}</script>"""
    (tmp_path / "probe.html").write_text(probe)
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-first-run",
    ]
    options = [
        "--headless",
        "--disable-gpu",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        *quiet,
    ]
    options += ["--no-sandbox"] * (os.geteuid() == 0) + [
        "--force-dark-mode",
        "--blink-settings=preferredColorScheme=0",
    ] * dark
    shown = subprocess.run(
        [browser, *options, "--dump-dom", (tmp_path / "probe.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=100,
    )
    title, wide, paper, command_at, drawn, themed = json.loads(ElementTree.fromstring(shown.stdout).find("body").text)
    assert (title, themed, paper == "rgb(255, 255, 255)") == (NASTY, dark, not dark)
    assert wide <= width
    assert command_at < 760
    assert drawn == len(list((root / "reports/x/figures").glob("*.svg"))) > 4


def test_every_latex_table_and_figure_compiles(root, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    nasty = Table(NASTY, [{"[a]": NASTY, "Λ, us": "-1,234.5e-07"}, {"[a]": "[b] *", "Λ, us": "[2.0x, 3%]"}], NASTY)
    tables = [latex.table(nasty, "n"), *(path.read_text() for path in root.glob("reports/**/*.tex"))]
    pictures = [rf"\includegraphics{{{shutil.copy(path, tmp_path)}}}" for path in root.glob("reports/x/figures/*.pdf")]
    body = "\\clearpage\n".join(tables + pictures)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-1500:]
    assert r"$-1{,}234.5\times10^{-7}$" in tables[0]


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r")))
def test_users_text_stays_text_in_csv_and_latex(text):
    [_, [cell]] = csv.reader(io.StringIO(spreadsheet.table(Table("", [{"a": f"={text}"}]))))
    assert cell == f"'={text}"
    assert not re.search(
        r"[\\{}$&#^_%~]", re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{[^{}]*\}|\{[][*]?\}|\$\\\w+\$", "", latex.escape(text))
    )


def test_numbers_stay_numbers_in_csv():
    table = Table("", [{"rate": "5.10%", "95%": "[-4.60%, 5.65%]", "gain": "1,200x"}, {"rate": "0%"}])
    assert spreadsheet.table(table) == '"rate, %","95%: low, %","95%: high, %",gain\n5.10,-4.60,5.65,1200\n0,,,\n'
    assert [spreadsheet.inert(cell) for cell in ("1,234,567", "-0.5%", "1.2e-07", "-1+2")] == [
        "1234567",
        "-0.5%",
        "1.2e-07",
        "'-1+2",
    ]


def test_sinter_opens_the_counts(root, tmp_path):
    results = json.loads((root / "reports/x/results.json").read_text())["sets"]["d3"]["decoders"]
    counts = {s.decoder: (s.shots, s.errors) for s in sinter.read_stats_from_csv_files(root / "reports/x/sinter.csv")}
    assert counts == {name: (own["shots"], own["failures"]) for name, own in results.items()}
    words = [
        "plot",
        "--in",
        root / "reports/x/sinter.csv",
        "--x_func",
        "m.r",
        "--group_func",
        "decoder",
        "--out",
        tmp_path / "p.png",
    ]
    subprocess.run(
        [Path(sys.executable).with_name("sinter"), *words], check=True, env=os.environ | {"MPLBACKEND": "agg"}
    )
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_compare_adds_to_a_csv_and_overwrites_nothing_else(root, tmp_path):
    circuit, path = root / "registrations/x/d3.stim", tmp_path / "stats.csv"
    for seed in (1, 2, 1):
        api.compare(circuit, ["pymatching"], shots=100, seed=seed, csv=path)
    assert [stats.shots for stats in sinter.read_stats_from_csv_files(path)] == [100, 100]
    with pytest.raises(HarnessError, match="is not sinter's CSV"):
        api.compare(circuit, ["pymatching"], csv=circuit)


def test_the_frontier_passes_through_what_routing_would_give(root):
    results = api.rank("x", root=root, failure_rate=1)
    charts = {chart.name: chart for chart in figures.charts(results)}
    curve, *_, registered = charts["frontier-d3-gap-correlated"].series
    rates = {name: own.rate for name, own in results.sets["d3"].decoders.items()}
    assert (curve.points[-1].x, curve.points[-1].y) == (1, pytest.approx(rates["correlated"]))
    nearest = min(curve.points, key=lambda point: abs(point.x - registered.points[0].x))
    assert nearest.y == pytest.approx(rates["switching"], rel=0.1)
    assert all(series.points[-1].y == 1 for series in charts["captured-d3-gap"].series)


def test_ranking_follows_the_weights(root):
    def order(**weights):
        return [(rank.decoder, rank.cost) for rank in api.rank("x", root=root, **weights).ranking]

    results = api.rank("x", root=root, failure_rate=2, time=3, memory=5, qubits=7)
    assert [rank.cost is None for rank in results.ranking] == [False, False, True, True]  # two are not timed
    for rank in results.ranking[:2]:
        [time] = [time for time in results.times if time.decoder == rank.decoder]
        assert rank.cost == pytest.approx(2 * rank.rate + 3 * time.mean_us + 5 * time.peak_mb + 7 * 25)
    rates = {name: own.rate for name, own in results.sets["d3"].decoders.items()}
    assert order(failure_rate=1) == sorted(rates.items(), key=lambda item: item[1])
    with pytest.raises(HarnessError, match="Give a weight"):
        order()
    among = [
        ranking.Entry(name, *values) for name, values in zip("abcd", [(1, 9), (2, 2), (2, 3), (9, 1)], strict=True)
    ]
    assert [ranking.on_front(entry, among) for entry in among] == [True, True, False, True]
    assert results.weights == Ranking(failure_rate=2, time=3, memory=5, qubits=7)


def test_zero_failures_are_drawn_as_an_upper_bound():
    def drawn(failures):
        points = [Point.rate(1, 50, 1000), Point.rate(2, failures, 1000)]
        return draw(Chart("", "c", "", "", Axis("x"), RATE, [Series("$a$ <b>", points)]), ["svg"])["svg"].decode()

    assert Point.rate(2, 0, 1000).limits[1] == pytest.approx(0.00383, rel=0.01)
    assert ">0.5%<" in drawn(0)  # the axis reaches down to the bound
    assert ["stroke-width: 0.7" in drawn(failures) for failures in (0, 1)] == [True, False]  # the arrow
    assert ">$a$ &lt;b&gt;<" in drawn(0)


def test_a_cards_clock_and_a_batch_sweep_are_drawn():
    plan = plan_of(
        '[sets.s]\ncircuit = "c"\nshots = 1\n[decoders.a]\nuse = "a:A"\ngpu = '
        'true\ntiming_shots = { batched = 100 }\n[timing]\nmodes = ["batched"]\nbatch = 100\nbatch_sweep = [10]\n'
    )
    run = samples.run(
        plan, lambda decoder, process, attempt: samples.measured(gpu=samples.trace((1980, 900 * attempt) * 5))
    )
    names = folder.contents(judge(plan, runs=[run]), ["svg"])
    assert {"figures/clock-local-1.svg", "figures/throughput-s.svg"} <= names.keys()
    assert b">rejected<" in names["figures/clock-local-1.svg"]


def test_rates_a_round_follow_their_formula_and_stop_at_saturation():
    found = [per_round(*arguments) for arguments in [(0.1, 10, 1), (0.1, 10, 12), (0.49, 10, 1), (0, 3, 1)]]
    assert found == pytest.approx([0.011034, 0.010522, 0.161878, 0], abs=1e-6)
    assert per_round(0.5, 10, 1) is per_round(1, 10, 2) is None
