"""How often an interval holds the truth, also when the truth is often on its bounds."""

from typing import NamedTuple, Self

from qmodels.evaluation.scoring.forecast import Forecast, Interval


class Coverage(NamedTuple):
    """The shares of rows strictly inside an interval, and inside it or on a bound.

    With ties no interval can hit its nominal share: if 70% of y is 0, the true 50% interval starts
    at 0 and holds 75% of rows. It is calibrated as long as nominal lies between the two shares.
    """

    nominal: float
    strict: float
    inclusive: float

    @classmethod
    def measure(cls, forecast: Forecast, interval: Interval) -> Self:
        y = forecast.rows.y
        return cls(
            interval.nominal,
            forecast.mean(interval.covers_strictly(y)),
            forecast.mean(interval.covers(y)),
        )

    @property
    def tie_aware(self) -> float:
        """The share nearest to nominal that splitting the rows on a bound can give."""
        return min(max(self.nominal, self.strict), self.inclusive)

    @property
    def error(self) -> float:
        return abs(self.tie_aware - self.nominal)
