"""What a benchmark found: each model's scores on each data set, and over them all."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from qmodels.errors import unknown_name
from qmodels.evaluation.harness.candidates import BASELINE


class Finding(NamedTuple):
    """What is kept of the comparison on one data set."""

    leaderboard: pd.DataFrame
    winner: str | None
    failures: dict[str, str]
    warnings: list[str]


@dataclass(eq=False, repr=False)
class Standings:
    """The findings by data set, and how many fits were made and how many found on disk."""

    findings: dict[str, Finding]
    n_fitted: int
    n_reused: int

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Every leaderboard, under (data, model)."""
        boards = {name: found.leaderboard for name, found in self.findings.items()}
        return pd.concat(boards, names=["data"])

    @property
    def winners(self) -> dict[str, str | None]:
        """Each data set's winner, or None where the data cannot tell the leaders apart."""
        return {name: found.winner for name, found in self.findings.items()}

    @property
    def failures(self) -> dict[str, dict[str, str]]:
        """Why each model was skipped or failed, by data set and then by model."""
        return {name: found.failures for name, found in self.findings.items() if found.failures}

    @property
    def warnings(self) -> dict[str, list[str]]:
        """The distinct warnings on each data set that had any."""
        return {name: found.warnings for name, found in self.findings.items() if found.warnings}

    @property
    def models(self) -> list[str]:
        """The label of every model, including those that failed."""
        first = next(iter(self.findings.values()))
        return sorted([*first.leaderboard.index, *first.failures])

    @cached_property
    def losses(self) -> pd.DataFrame:
        """The pinball loss by data set and model. NaN where a model failed."""
        return self.scores["pinball"].unstack().reindex(list(self.findings), columns=self.models)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each model, best mean rank first. A model that fails on a set ranks last."""
        losses, by_model = self.losses, self.scores.groupby("model")
        table = pd.DataFrame(
            {
                "mean_rank": losses.rank(axis=1, na_option="bottom").mean(),
                "ratio_to_best": self.ratios(),
                "ratio_to_baseline": self.ratios(BASELINE),
                "wins": losses.eq(losses.min(axis=1), axis=0).sum(),
                "clear_wins": {name: [*self.winners.values()].count(name) for name in self.models},
                "coverage_error": by_model["coverage_error"].mean(),
                "fit_seconds": by_model["fit_seconds"].sum(),
                "predict_seconds": by_model["predict_seconds"].sum(),
                "failures": losses.isna().sum(),
            },
            pd.Index(self.models, name="model"),
        )
        return table.sort_values(["mean_rank", "ratio_to_best"], kind="stable")

    def ratios(self, reference: str | None = None) -> pd.Series:
        """The geometric mean of each model's loss over `reference`'s, or over each set's best.

        Only sets with a positive loss for every model count, so that failing on a hard set cannot
        help. A model that ran on none is left out.
        """
        losses = self.losses.dropna(axis=1, how="all")
        if reference is not None and reference not in losses:
            raise unknown_name("ranked model", reference, losses)
        logs = np.log(losses[(losses > 0).all(axis=1)])
        bases = logs.min(axis=1) if reference is None else logs[reference]
        return np.exp(logs.sub(bases, axis=0).mean())
