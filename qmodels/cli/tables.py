"""The tables that the commands print."""

from inspect import cleandoc

from rich import box
from rich.console import Console
from rich.table import Column, Table

from qmodels.cli.terminal import printable
from qmodels.evaluation.results import Results
from qmodels.registry import registrations
from qmodels.report import summary


def show_leaderboard(results: Results) -> None:
    board = summary.leaderboard_text(results, brief=True)
    table = _table(
        Column("Model", overflow="fold"),
        *(Column(title, justify="right", no_wrap=True) for title in board.columns),
    )
    for name, cells in board.iterrows():
        table.add_row(printable(name), *cells, style="bold" if name in results.contenders else None)
    heading = printable(f"{results.data.target_name}: {summary.setting(results)}")
    verdict = printable(summary.verdict(results))
    _print(heading, "", table, "", summary.interval_note(results), verdict)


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


def _table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def _print(*parts: str | Table) -> None:
    # Names such as "[bold]" or ":100:" are the user's text, not markup.
    console = Console(markup=False, emoji=False, highlight=False)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, str))
