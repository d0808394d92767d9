"""The tables that the commands print."""

import warnings
from collections.abc import Collection
from inspect import cleandoc

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table

from qmodels.cli.terminal import printable
from qmodels.evaluation.benchmark.standings import Standings
from qmodels.evaluation.harness.results import Results
from qmodels.registry import capabilities, create, installed
from qmodels.report import summary, tables


def show_leaderboard(results: Results) -> None:
    table = _by_model(tables.leaderboard_text(results, brief=True), results.contenders)
    heading = printable(f"{results.data.target_name}: {summary.setting(results)}")
    notes = [summary.interval_note(results), summary.clock_note(results), *summary.opening(results)]
    _print(heading, "", table, "", *map(printable, filter(None, notes)))


def show_standings(standings: Standings) -> None:
    legend = (
        "Rank is the mean over data sets, and ratios of loss are geometric means. A win is the "
        "lowest loss; a clear one is more than noise. Time is for one fold of each set."
    )
    _print(summary.workload(standings), "", _by_model(tables.standings_text(standings)), "", legend)


def show_models() -> None:
    with warnings.catch_warnings(action="ignore"):  # The table says what is left out.
        models, left_out = installed()
    listing = _table(
        *(Column(title, overflow="fold", max_width=20) for title in ("Model", "Provider")),
        Column("Status", no_wrap=True),
        Column("Description", overflow="fold"),
    )
    rows = [
        (name, entry.provider, entry.status(), cleandoc(entry.factory.__doc__ or ""))
        for name, entry in sorted(models.items())
    ]
    offers = {name: capabilities(create(name)) for name, _, status, _ in rows if status.is_ready}
    reasons = []
    for name, provider, status, description in rows + [(*one, "") for one in left_out]:
        cells = name, provider, status.word, description.partition("\n")[0]
        listing.add_row(*map(printable, cells))
        if not status.is_ready:
            reasons.append(printable(f"{name} ({provider}): {status.reason}"))
    marks = pd.DataFrame(offers).T.map(lambda is_offered: "yes" if is_offered else "-")
    _print(listing, "", _by_model(marks), *([""] if reasons else []), *reasons)


def _by_model(text: pd.DataFrame, bold: Collection[str] = ()) -> Table:
    table = _table(
        Column("Model", overflow="fold"),
        *(Column(title, justify="right", no_wrap=True) for title in text.columns),
    )
    for name, cells in text.iterrows():
        table.add_row(printable(name), *cells, style="bold" if name in bold else None)
    return table


def _table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def _print(*parts: str | Table) -> None:
    # Names such as "[bold]" or ":100:" are the user's text, not markup.
    console = Console(markup=False, emoji=False, highlight=False)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, str))
