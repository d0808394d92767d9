"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, description: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=description)


def argument(metavar: str, description: str) -> Any:
    return typer.Argument(metavar=metavar, help=description)


Repeated = list[str] | None

Data = Annotated[Path, argument("DATA", "A CSV, TSV, Excel or Parquet file with a header.")]
Target = Annotated[str, option("COL", "The numeric column to predict.")]
Time = Annotated[str | None, option("COL", "Predict later rows from earlier ones.")]
Ordered = Annotated[bool, typer.Option("--ordered", help="The rows are in time order.")]
Weights = Annotated[str | None, option("COL", "Weigh each row by this column.")]
Groups = Annotated[str | None, option("COL", "Rows that belong together, such as a subject's.")]
Drop = Annotated[Repeated, option("COL", "A column to leave out. Repeatable.")]

Models = Annotated[Repeated, option("A,B", "Models to compare. By default, all but blends.")]
Quantiles = Annotated[Repeated, option("Q,Q", "Levels, such as 0.05,0.5,0.95.")]
Seed = Annotated[int, option("N", "The seed of the folds and the models.")]
Jobs = Annotated[int, option("N", "Fits to run at once; -1 for one a core.")]
Scheduler = Annotated[str | None, option("ADDRESS", "Run the fits on this Dask scheduler.")]

Report = Annotated[Path, option("FILE", "Where to write the HTML report.")]
FanFeature = Annotated[str | None, option("COL", "The feature of the fan charts.")]
Json = Annotated[Path | None, option("FILE", "Also write the scores as JSON.", "--json")]
Csv = Annotated[Path | None, option("FILE", "Also write the scores as CSV.", "--csv")]

Text = Annotated[Repeated, option("COL", "Read as categories. Repeatable.")]
Missing = Annotated[Repeated, option("TEXT", "Read as no value. Repeatable.")]
Decimal = Annotated[str | None, option("MARK", "The decimal mark, '.' or ','.")]
DateFormat = Annotated[str | None, option("FORMAT", "Such as %d/%m/%Y.")]
Encoding = Annotated[str | None, option("NAME", "The file's encoding, such as cp1252.")]
SkipRows = Annotated[int | None, typer.Option(metavar="N", min=0, help="Lines above the header.")]
Sheet = Annotated[str | None, option("NAME", "The sheet of an Excel file.")]
