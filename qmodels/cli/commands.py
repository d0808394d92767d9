"""The commands and their options. Each imports its work when it runs, so `--help` is instant."""

from pathlib import Path
from typing import Annotated, Any

import typer

from qmodels.cli.outputs import Outputs
from qmodels.cli.terminal import plain_errors, say

app = typer.Typer(
    help="Compare quantile models on your data.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(metavar: str, description: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=description)


Repeated = list[str] | None
Models = Annotated[Repeated, _option("A,B", "Models to compare. By default, all but blends.")]
Out = Annotated[Path, _option("FILE", "Where to write the HTML report.")]
Json = Annotated[Path | None, _option("FILE", "Also write the scores as JSON.", "--json")]
Csv = Annotated[Path | None, _option("FILE", "Also write the scores as CSV.", "--csv")]
Jobs = Annotated[int, _option("N", "Fits to run at once; -1 for one a core.")]
Scheduler = Annotated[str | None, _option("ADDRESS", "Run the fits on this Dask scheduler.")]


@app.command()
def compare(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A CSV or TSV file with a header.")],
    target: Annotated[str, _option("COL", "The numeric column to predict.")],
    models: Models = None,
    quantiles: Annotated[Repeated, _option("Q,Q", "Levels, such as 0.05,0.5,0.95.")] = None,
    time: Annotated[str | None, _option("COL", "Predict later rows from earlier ones.")] = None,
    ordered: Annotated[bool, typer.Option("--ordered", help="The rows are in time order.")] = False,
    window: Annotated[str | None, _option("SPAN", "Train on the latest 500, or 90D, only.")] = None,
    gap: Annotated[str | None, _option("SPAN", "Skip this span before each test period.")] = None,
    refit_every: Annotated[str | None, _option("SPAN", "The length of each test period.")] = None,
    test: Annotated[Path | None, _option("FILE", "Test on this file, in place of folds.")] = None,
    weights: Annotated[str | None, _option("COL", "Weigh each row's fit and score.")] = None,
    groups: Annotated[str | None, _option("COL", "Keep these groups whole in the folds.")] = None,
    drop: Annotated[Repeated, _option("COL", "A column to leave out. Repeatable.")] = None,
    out: Out = Path("report.html"),
    json: Json = None,
    csv: Csv = None,
    feature: Annotated[str | None, _option("COL", "The feature of the fan charts.")] = None,
    cv: Annotated[int, _option("N", "The number of folds.")] = 5,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    seed: Annotated[int, _option("N", "The seed of the folds and the models.")] = 0,
    text: Annotated[Repeated, _option("COL", "Read as categories. Repeatable.")] = None,
    missing: Annotated[Repeated, _option("TEXT", "Read as no value. Repeatable.")] = None,
    decimal: Annotated[str | None, _option("MARK", "The decimal mark, '.' or ','.")] = None,
    date_format: Annotated[str | None, _option("FORMAT", "Such as %d/%m/%Y.")] = None,
    encoding: Annotated[str, _option("NAME", "The file's encoding.")] = "utf-8",
    skip_rows: Annotated[int, typer.Option(metavar="N", min=0, help="Lines above the header.")] = 0,
) -> None:
    """Cross-validate models on a table, and write a report."""
    with plain_errors():
        outputs = Outputs(out, json, csv).check([data, test])
        from qmodels.cli import work

        settings = work.check_settings(models, quantiles)
        settings |= work.load(
            data,
            target,
            drop=drop or [],
            groups=groups,
            time=time,
            ordered=ordered,
            weights=weights,
            test=test,
            cv=cv,
            window=window,
            gap=gap or 0,
            refit_every=refit_every,
            reading={
                "text": text or [],
                "missing": missing or [],
                "decimal": decimal,
                "date_format": date_format,
                "encoding": encoding,
                "skip_rows": skip_rows,
            },
        )
        work.compare_and_report(
            outputs, feature, n_jobs=jobs, scheduler=scheduler, random_state=seed, **settings
        )


@app.command()
def benchmark(
    suite: Annotated[Path, typer.Argument(metavar="SUITE", help="A TOML file of models and data.")],
    json: Json = None,
    csv: Csv = None,
    cache: Annotated[
        Path | None, _option("DIR", "Where finished fits are kept. By default, beside the suite.")
    ] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Rank models over many data sets. An interrupted run resumes."""
    with plain_errors():
        from qmodels.cli import work
        from qmodels.comparison import DEFAULT_CACHE

        cache = cache or suite.parent / DEFAULT_CACHE
        work.run_suite(
            suite, Outputs(None, json, csv), cache=cache, n_jobs=jobs, scheduler=scheduler
        )


@app.command()
def demo(models: Models = None, out: Out = Path("demo-report.html"), json: Json = None) -> None:
    """Compare the models on real data, and write a report."""
    with plain_errors():
        outputs = Outputs(out, json).check()
        from sklearn.datasets import load_diabetes

        from qmodels.cli import work

        settings = work.check_settings(models)
        X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        say(f"Predicting a year's progression of diabetes in {len(y)} patients (scikit-learn).")
        work.compare_and_report(outputs, "bmi", X=X, y=y.rename("progression"), **settings)


@app.command("models")
def list_models() -> None:
    """List the models that are installed."""
    with plain_errors():
        from qmodels.cli.tables import show_models

        show_models()
