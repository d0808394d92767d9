"""The tables that the commands print."""

from collections.abc import Collection
from inspect import cleandoc

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table

from qmodels.cli.terminal import printable
from qmodels.evaluation.results import Results
from qmodels.evaluation.standings import Standings
from qmodels.registry import registrations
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
    table = _table(*(Column(title, no_wrap=True) for title in ("Model", "Provider", "Status")))
    table.add_column("Description", overflow="fold")
    remedies = []
    for name, entry in sorted(registrations().items()):
        problem = entry.problem()
        description = cleandoc(entry.factory.__doc__ or "").partition("\n")[0]
        table.add_row(name, entry.provider, "unavailable" if problem else "ready", description)
        if problem:
            remedies.append(f"{name}: {problem}")
    _print(table, *remedies)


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
