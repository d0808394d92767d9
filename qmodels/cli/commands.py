"""The commands. Each imports its work when it runs, so `--help` is instant.

The options that say how a file is read reach the work through `context.params`.
"""

from pathlib import Path
from typing import Annotated

import typer

from qmodels.cli import options
from qmodels.cli.options import Repeated, argument, option
from qmodels.cli.outputs import Outputs
from qmodels.cli.startup import quick_imports
from qmodels.cli.terminal import plain_errors, say

app = typer.Typer(
    help="Compare, fit and use quantile models on your data.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def compare(
    context: typer.Context,
    data: options.Data,
    target: options.Target,
    models: options.Models = None,
    quantiles: options.Quantiles = None,
    time: options.Time = None,
    ordered: options.Ordered = False,
    window: Annotated[str | None, option("SPAN", "Train on the latest 500, or 90D, only.")] = None,
    gap: Annotated[str | None, option("SPAN", "Skip this span before each test period.")] = None,
    refit_every: Annotated[str | None, option("SPAN", "The length of each test period.")] = None,
    test: Annotated[Path | None, option("FILE", "Test on this file, in place of folds.")] = None,
    weights: options.Weights = None,
    groups: options.Groups = None,
    drop: options.Drop = None,
    out: options.Report = Path("report.html"),
    json: options.Json = None,
    csv: options.Csv = None,
    feature: options.FanFeature = None,
    cv: Annotated[int, option("N", "The number of folds.")] = 5,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    text: options.Text = None,
    missing: options.Missing = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
    sheet: options.Sheet = None,
) -> None:
    """Cross-validate models on a table, and write a report."""
    with plain_errors():
        outputs = Outputs(out, json, csv).check([data, test])
        from qmodels.cli import comparing, inputs

        settings = comparing.check_settings(models, quantiles)
        loaded = inputs.load(data, context.params)
        inputs.describe(loaded)
        settings |= loaded.arguments
        comparing.compare_and_report(
            outputs, feature, n_jobs=jobs, scheduler=scheduler, random_state=seed, **settings
        )


@app.command()
def fit(
    context: typer.Context,
    data: options.Data,
    target: options.Target,
    out: Annotated[Path, option("MODEL", "Where to save the model.")],
    model: Annotated[str, option("NAME", "One of those that `qmodels models` lists.")] = "auto",
    settings: Annotated[Repeated, option("KEY=VALUE", "A parameter. Repeatable.", "--set")] = None,
    quantiles: options.Quantiles = None,
    time: options.Time = None,
    ordered: options.Ordered = False,
    weights: options.Weights = None,
    groups: options.Groups = None,
    drop: options.Drop = None,
    check: Annotated[bool, typer.Option(help="Score the model on held-out rows first.")] = True,
    seed: options.Seed = 0,
    text: options.Text = None,
    missing: options.Missing = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
    sheet: options.Sheet = None,
) -> None:
    """Fit a model to a table, say how good it is, and save it."""
    with plain_errors():
        Outputs(out).check([data])
        from qmodels.cli import fitting, inputs

        unfitted, levels = fitting.make_model(model, settings or [], quantiles)
        loaded = inputs.load(data, context.params)
        inputs.describe(loaded)
        fitting.fit_and_save(model, unfitted, levels, loaded, out, seed=seed, check=check)


@app.command()
def predict(
    context: typer.Context,
    model: Annotated[Path, argument("MODEL", "A file from `qmodels fit` or `qmodels.save`.")],
    data: options.Data,
    out: Annotated[Path, option("FILE", "A .csv, .tsv, .xlsx or .parquet file to write.")],
    keep: Annotated[Repeated, option("COL", "Copy this column to the output. Repeatable.")] = None,
    quantiles: options.Quantiles = None,
    missing: options.Missing = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
    sheet: options.Sheet = None,
) -> None:
    """Predict the quantiles of each row of a table with a saved model."""
    with plain_errors():
        Outputs(out).check([model, data])
        with quick_imports():
            from qmodels.cli import inputs, predicting

            predictor = predicting.Predictor.load(model, inputs.read_levels(quantiles))
        predicting.predict_file(predictor, data, out, keep or [], context.params)


@app.command()
def evaluate(
    context: typer.Context,
    predictions: Annotated[
        Path, argument("PREDICTIONS", "A table with the target, and columns such as q0.05.")
    ],
    target: Annotated[str, option("COL", "The column of outcomes.")],
    quantiles: Annotated[
        Repeated, option("COL=Q,COL=Q", "Each column's level, if its name does not give it.")
    ] = None,
    time: Annotated[str | None, option("COL", "Also check the predictions over time.")] = None,
    ordered: options.Ordered = False,
    weights: options.Weights = None,
    groups: options.Groups = None,
    drop: options.Drop = None,
    out: Annotated[Path | None, option("FILE", "Also write an HTML report.")] = None,
    json: options.Json = None,
    csv: options.Csv = None,
    feature: options.FanFeature = None,
    text: options.Text = None,
    missing: options.Missing = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
    sheet: options.Sheet = None,
) -> None:
    """Score predictions that were made anywhere."""
    with plain_errors():
        outputs = Outputs(out, json, csv).check([predictions])
        from qmodels.cli.comparing import report
        from qmodels.cli.evaluating import read_predictions

        report(read_predictions(predictions, quantiles, context.params), outputs, feature)


@app.command()
def benchmark(
    suite: Annotated[Path, argument("SUITE", "A TOML file of models and data.")],
    json: options.Json = None,
    csv: options.Csv = None,
    cache: Annotated[
        Path | None, option("DIR", "Where finished fits are kept. By default, beside the suite.")
    ] = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
) -> None:
    """Rank models over many data sets. An interrupted run resumes."""
    with plain_errors():
        from qmodels.cli import comparing
        from qmodels.comparison import DEFAULT_CACHE

        cache = cache or suite.parent / DEFAULT_CACHE
        comparing.run_suite(
            suite, Outputs(None, json, csv), cache=cache, n_jobs=jobs, scheduler=scheduler
        )


@app.command()
def demo(
    models: options.Models = None,
    out: options.Report = Path("demo-report.html"),
    json: options.Json = None,
) -> None:
    """Compare the models on real data, and write a report."""
    with plain_errors():
        outputs = Outputs(out, json).check()
        from sklearn.datasets import load_diabetes

        from qmodels.cli import comparing

        settings = comparing.check_settings(models)
        X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        say(f"Predicting a year's progression of diabetes in {len(y)} patients (scikit-learn).")
        comparing.compare_and_report(outputs, "bmi", X=X, y=y.rename("progression"), **settings)


@app.command("models")
def list_models() -> None:
    """List the models that are installed."""
    with plain_errors():
        from qmodels.cli.tables import show_models

        show_models()
