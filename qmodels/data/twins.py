"""Rows that are copies of each other, and so must be held out together."""

import numpy as np
import pandas as pd

from qmodels.data.rows import Rows

# Fewer copies than this share of the rows are taken to be as likely among new rows.
COMMON_SHARE = 0.2
FREQUENT_SHARE = 0.04
MIN_DISTINCT_ROWS = 30


def group_twins(values: np.ndarray, rows: Rows) -> Rows:
    """The rows with each set of copies as a group, if copies are too common to be chance.

    A copy that stays in training gives away the row that is held out.
    """
    most_distinct = (1 - COMMON_SHARE) * len(rows.y)
    if rows.groups is not None or rows.time is not None or len(np.unique(rows.y)) > most_distinct:
        return rows
    places = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values), index=False))[0]
    twins = pd.factorize(places * len(places) + pd.factorize(rows.y)[0])[0]
    # Where equal features often have other targets, equal targets are coincidences.
    if twins.max() + 1 < MIN_DISTINCT_ROWS or places.max() < 0.8 * twins.max():
        return rows
    # A row that makes up much of the table will turn up among new rows too, so it may be learnt.
    is_frequent = np.bincount(twins)[twins] > FREQUENT_SHARE * len(twins)
    groups = pd.factorize(np.where(is_frequent, -1 - np.arange(len(twins)), twins))[0]
    return rows._replace(groups=groups) if groups.max() < most_distinct else rows
