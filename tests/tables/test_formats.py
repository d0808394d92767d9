"""Workbooks and Parquet files give what a clean CSV file gives."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from qmodels import InputError, read_table

ROWS = [
    ["city", "code", "area", "rent", "lift", "since"],
    ["Köln", "007", 54.5, 1200, True, datetime(2024, 1, 2)],
    ["Paris", "120", None, 2350, False, datetime(2024, 3, 4, 9, 30)],
]
NOTES = [["Notes"], ["Source", "a survey"], ["Author", "the council"]]


@pytest.fixture
def expected(tmp_path):
    pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_csv(tmp_path / "clean.csv", index=False)
    return read_table(tmp_path / "clean.csv")


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                if name == "hidden":
                    sheet.hide()
                places = [
                    (row, column) for row in range(len(rows)) for column in range(len(rows[row]))
                ]
                for row, column in places:
                    cell = rows[row][column]
                    if isinstance(cell, tuple):
                        sheet.write_formula(row, column, cell[0], None, cell[1])
                    elif cell is not None:
                        sheet.write(row, column, cell)
        return path

    return write


@pytest.mark.parametrize(
    "sheets",
    [
        pytest.param({"data": ROWS}, id="clean"),
        pytest.param({"data": [["Rents"], [], *ROWS[:2], [], ROWS[2]]}, id="title"),
        pytest.param({"data": [[], *([None, *row] for row in ROWS)]}, id="margin"),
        pytest.param({"notes": NOTES, "data": ROWS, "empty": []}, id="notes"),
        pytest.param({"data": ROWS, "hidden": ROWS[:2]}, id="hidden sheet"),
    ],
)
def test_a_workbook_reads_like_a_csv_file(workbook, expected, sheets):
    pd.testing.assert_frame_equal(read_table(workbook(**sheets)), expected)


def test_several_sheets_of_data_need_a_choice(workbook):
    path = workbook(North=ROWS, South=ROWS[:2])
    with pytest.raises(InputError, match=r"'North', 'South'.*--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="Did you mean 'South'"):
        read_table(path, sheet="Suoth")
    assert len(read_table(path, sheet="south")) == 1


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([1.234, "2,5", "1.000", 4], [1.234, 2.5, 1000, 4]),
        ([120, "007", 7], ["120", "007", "7"]),
        ([1.5, ("=1/0", "#DIV/0!"), ("=1+1", 2), "n/a", -999], [1.5, np.nan, 2, np.nan, np.nan]),
        (
            [date(2024, 1, 1), date(2024, 1, 2), "2024-01-03", 45295],
            pd.date_range("2024", periods=4),
        ),
    ],
)
def test_a_column_may_mix_types_of_cell(workbook, cells, values):
    path = workbook(data=[["a", "b"], *([cell, "x"] for cell in cells)])
    np.testing.assert_equal(read_table(path, missing=["-999"])["a"].tolist(), list(values))


@pytest.mark.parametrize(("odd", "shown"), [("T", "T"), (date(2024, 5, 1), "2024-05-01")])
def test_a_stray_cell_among_numbers_is_refused(workbook, odd, shown):
    with pytest.raises(InputError, match=f"'a' holds numbers, but also '{shown}'"):
        read_table(workbook(data=[["a"], [1.5], [odd], [2.5]]))


def test_a_sheets_totals_are_refused(workbook):
    with pytest.raises(InputError, match="row of totals"):
        read_table(workbook(data=[["year", "b"], [2023, 1], [2024, 2], ["Total", ("=B2+B3", 3)]]))


def test_parquet_reads_like_a_csv_file(tmp_path, expected):
    stored = expected.astype({"city": "category", "rent": "uint16", "area": "float32"})
    stored.set_axis([3, 17]).to_parquet(tmp_path / "no extension", index=True)
    pd.testing.assert_frame_equal(read_table(tmp_path / "no extension"), expected)


def test_parquets_other_types(tmp_path):
    columns = {
        "price": [Decimal("0.10")],
        "day": [date(2024, 1, 2)],
        "at": [pd.Timestamp("2024-01-02 10:00", tz="Europe/Paris")],
        "wait": [pd.Timedelta("2min")],
        "hash": pa.array([2**64 - 1], pa.uint64()),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").iloc[0].tolist() == [
        *(0.1, datetime(2024, 1, 2), columns["at"][0], 120, str(2**64 - 1))
    ]
    pq.write_table(pa.table({"tags": [[1, 2]]}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="--drop 'tags'"):
        read_table(tmp_path / "a.parquet")


def test_a_cut_short_file_is_refused(tmp_path, workbook, expected):
    expected.to_parquet(tmp_path / "a.parquet")
    for path in (tmp_path / "a.parquet", workbook(data=ROWS)):
        path.write_bytes(path.read_bytes()[:-100])
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_what_is_not_a_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / name)


def test_an_ods_file_reads_like_a_csv_file(tmp_path, expected):
    expected.to_excel(tmp_path / "a.ods", index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.ods"), expected)


def test_an_xls_file_reads_like_a_csv_file(tmp_path, expected):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for (row, column), cell in np.ndenumerate(np.array(ROWS, object)):
        form = "dd/mm/yyyy hh:mm" if isinstance(cell, datetime) else "General"
        sheet.write(row, column, cell, xlwt.easyxf(num_format_str=form))
    book.save(tmp_path / "a.xls")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.xls"), expected)


def test_parquets_text_stays_text_and_its_times_stay_times(tmp_path):
    months = pd.period_range("2020-01", periods=3, freq="M")
    columns = {
        "zip": ["10001", "20002", "94110"],
        "store": pd.Categorical(["1", "2", "1"]),
        "rooms": pd.Categorical(["1.5", "2", "3+"]),
        "region": ["NA", "Europe", "Asia"],
        "at": pd.date_range("2024-07-01", periods=3, freq="h", tz="Europe/Berlin"),
    }
    others = {"month": months, "id": pd.array([2**60, 2**60 + 1, None])}
    days = pd.date_range("2024", periods=3)
    pd.DataFrame(columns | others, index=days).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert table[list(columns)].to_dict("list") == pd.DataFrame(columns).to_dict("list")
    assert table["at"].dt.hour.tolist() == [0, 1, 2]
    assert table["month"].tolist() == list(months.to_timestamp())
    assert table["id"].nunique() == 2
    assert table["Unnamed: 0"].tolist() == list(days)


@pytest.mark.parametrize("words", [("WAHR", "FALSCH"), ("VRAI", "FAUX"), ("TRUE", "FALSE")])
def test_excels_booleans_in_a_csv_file(tmp_path, words):
    (tmp_path / "a.csv").write_text("a;b\n{};1\n{};2\n".format(*words))
    assert read_table(tmp_path / "a.csv")["a"].tolist() == [True, False]
