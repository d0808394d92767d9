"""Reading a second file as the first was read, whole or in batches."""

import csv
import json
from dataclasses import asdict
from datetime import time

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qmodels import InputError
from qmodels.tables.reading import (
    BATCH_ROWS,
    ReadOptions,
    Spelling,
    match_column,
    read_batches,
    read_file,
    read_header,
)

NUMBER, DATE, TEXT = Spelling("number"), Spelling("date"), Spelling("text")
COMMA = Spelling("number", decimal=",", delimiter=";")
DAY_FIRST = Spelling("date", date_format="%d/%m/%Y", delimiter=";")


@pytest.fixture
def write(tmp_path):
    def write_lines(*lines, encoding="utf-8"):
        path = tmp_path / "new.csv"
        path.write_bytes("\n".join([*lines, ""]).encode(encoding))
        return path

    return write_lines


def stream(path, like, keep=(), **options):
    frames, kept = zip(*read_batches(path, ReadOptions(**options), like, keep), strict=True)
    return pd.concat(frames, ignore_index=True), pa.concat_tables(kept)


def test_spellings_say_how_each_column_was_read(write):
    path = write("a;b;c;d;e;f", "1,5;13/02/2024;true;007;ZA;01/02/03")
    table, spellings = read_file(path, ReadOptions(missing=["x"]), ignore=["F"])
    assert list(table) == list("abcde")
    assert [spelling.describe() for spelling in spellings.values()] == [
        *("numbers with a decimal comma", "dates as %d/%m/%Y", "true or false"),
        *("text", "text"),
    ]
    for spelling in spellings.values():
        assert Spelling(**json.loads(json.dumps(asdict(spelling)))) == spelling


@pytest.mark.parametrize(
    ("text", "spelling", "options", "value"),
    [
        ("7", TEXT, {}, "7"),
        ("NA", Spelling("text", keeps_na=True), {}, "NA"),
        ("1,234", COMMA, {}, 1.234),
        ("1.234", COMMA, {}, 1234),
        ("1.25", COMMA, {}, 1.25),
        ("1,234", COMMA, {"decimal": "."}, 1234),
        ("1,5", NUMBER, {}, 1.5),
        ("007", NUMBER, {}, 7),
        ("TRUE", NUMBER, {}, 1),
        ("0", Spelling("boolean"), {}, False),
        ("01/02/2024", DAY_FIRST, {}, pd.Timestamp("2024-02-01")),
        ("1.2.2024 09:30", DAY_FIRST, {}, pd.Timestamp("2024-02-01 09:30")),
        ("01/13/2024", DAY_FIRST, {}, pd.Timestamp("2024-01-13")),
        ("2024-01-02", DAY_FIRST, {}, pd.Timestamp("2024-01-02")),
        ("01/02/2024", DAY_FIRST, {"date_format": "%m/%d/%Y"}, pd.Timestamp("2024-01-02")),
        (
            "01/02/24",
            Spelling("date", date_format="%d/%m/%y", delimiter=";"),
            {},
            pd.Timestamp("2024-02-01"),
        ),
        ("45292", DATE, {}, pd.Timestamp("2024-01-01")),
    ],
)
def test_options_win_then_the_file_then_the_spelling(write, text, spelling, options, value):
    path = write("other; A ", f"x;{text}")
    assert stream(path, {"a": spelling}, **options)[0].to_dict("list") == {"a": [value]}


def test_an_offset_is_kept_for_models_that_know_their_time_zone(write):
    frame, _ = stream(write("a", "2024-01-01T10:00+01:00"), {"a": DATE})
    assert frame["a"][0] == pd.Timestamp("2024-01-01 09:00", tz="UTC")


@pytest.mark.parametrize(
    ("lines", "spelling", "message"),
    [
        (["a;b", "T;1"], NUMBER, r"'a' holds numbers, but also 'T'.*--missing"),
        (["a;b", "soon;1"], DATE, r"'a' holds dates, but also 'soon'.*--missing"),
        (["a;b", "1,234;1"], NUMBER, "--decimal"),
        (["a;b", "01/02/2024;1"], DATE, "--date-format"),
        (["a;b", "1,234;1"], Spelling("number", decimal=".", delimiter=","), "--decimal"),
        (["a,b", "01.02.2024,1"], DAY_FIRST, "--date-format"),
        (["name;a", "x;1", "y;2", "Total;3"], NUMBER, "row of totals"),
        (["name;a", *["x;1"] * BATCH_ROWS, "Total;3"], NUMBER, "row of totals"),
        (["name;a", *["x;1"] * 12, ";12"], NUMBER, "row of totals"),
        (["x;b", "1;1"], NUMBER, "lacks the column 'a'"),
        (["a;b"], NUMBER, "no rows"),
    ],
)
def test_a_fault_in_new_rows_is_named(write, lines, spelling, message):
    with pytest.raises(InputError, match=message) as refusal:
        stream(write(*lines), {"a": spelling})
    assert "--text" not in str(refusal.value)


@pytest.mark.parametrize("spelling", [NUMBER, DATE, TEXT, Spelling("boolean")])
def test_a_column_may_be_empty(write, spelling):
    assert stream(write("a,b", ",1", "NA,2"), {"a": spelling})[0]["a"].isna().all()


def test_the_last_batch_settles_the_first(write):
    path = write("a;b", *["1.250;01/02/2024"] * 2 * BATCH_ROWS, "2,5;02/13/2024")
    frame, _ = stream(path, {"a": Spelling("number", decimal="."), "b": DAY_FIRST})
    assert frame.iloc[0].tolist() == [1250, pd.Timestamp("2024-01-02")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_no_row_is_lost_or_repeated_around_an_irregular_one(write, encoding):
    rows = [f"{number},é" for number in range(3 * BATCH_ROWS)]
    rows[10:10] = ["", ","]
    rows[-1000:-1000] = ["  ", ",,,"]
    batches = list(
        read_batches(write("a,b", *rows, encoding=encoding), ReadOptions(), {"a": NUMBER})
    )
    assert [len(frame) for frame, _ in batches] == [BATCH_ROWS, BATCH_ROWS, BATCH_ROWS + 2]
    numbers = np.concatenate([frame["a"].dropna() for frame, _ in batches])
    np.testing.assert_array_equal(numbers, np.arange(3 * BATCH_ROWS))


def test_kept_columns_are_as_written_and_others_are_not_read(write):
    path = write("Id;a;odd", " 007;1,50;01/02/03", "NA;2;T")
    frame, kept = stream(path, {"a": NUMBER}, keep=["id", "a"])
    assert frame.to_dict("list") == {"a": [1.5, 2]}
    assert kept.to_pydict() == {"Id": [" 007", "NA"], "a": ["1,50", "2"]}


@pytest.mark.parametrize("extension", ["parquet", "xlsx"])
def test_stored_numbers_are_codes_where_the_model_had_codes(tmp_path, extension):
    path = tmp_path / f"new.{extension}"
    table = pd.DataFrame({"code": [7, np.nan], "a": [1.234, 2], "id": [5, 6]})
    if extension == "xlsx":
        table.to_excel(path, index=False, engine="xlsxwriter")
    else:
        table.to_parquet(path)
    frame, kept = stream(path, {"code": TEXT, "a": COMMA}, keep=["id"])
    assert frame.iloc[0].tolist() == ["7", 1.234]
    assert kept.equals(pa.table({"id": [5, 6]}))
    assert read_header(path, ReadOptions()) == ["code", "a", "id"]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    texts=st.lists(st.text('ab,;|"\n é', min_size=1, max_size=8), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
)
def test_whatever_the_csv_module_writes_comes_back(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.mktemp("round") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [[number, text, 0.5] for number, text in enumerate(texts)]
        csv.writer(file, delimiter=delimiter).writerows([["n", "text", "y"], *rows])
    frame, kept = stream(path, {"n": NUMBER}, keep=["text"])
    assert frame["n"].tolist() == list(range(len(texts)))
    assert kept["text"].to_pylist() == texts


def test_names_match_exactly_or_but_for_case_spaces_and_accents_form():
    assert match_column("a", ["A", "a"]) == "a"
    assert match_column(" DURE\u0301E  totale", ["x", "Durée totale"]) == "Durée totale"
    with pytest.raises(InputError, match="Did you mean 'rent'"):
        match_column("rnet", ["rent"])
    with pytest.raises(InputError, match="may be 'AB' or 'Ab'"):
        match_column("ab", ["AB", "Ab"])


def save(table, path):
    if path.suffix == ".xlsx":
        table.to_excel(path, index=False, engine="xlsxwriter")
    else:
        getattr(table, f"to_{path.suffix[1:]}")(path, index=False)
    return path


def test_decimal_commas_in_training_do_not_overrule_a_file_of_commas(write):
    _, like = read_file(write("a;b", "1,5;2"), ReadOptions())
    assert stream(write("a,b", "1.234,3"), like)[0]["a"][0] == 1.234


def test_text_takes_the_words_for_no_value_that_it_took_in_training(write):
    _, like = read_file(write("rain,grade", "1.5,T", "2,A", "3,x"), ReadOptions(missing=["x"]))
    frame, _ = stream(write("rain,grade", "T,T", "2,x"), like, missing=["x", "T"])
    assert frame.isna().to_dict("list") == {"rain": [True, False], "grade": [False, True]}


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("names", ["a", "ab"])
def test_an_empty_row_above_data_is_a_row(tmp_path, extension, names):
    values = [np.nan, 1.5, np.nan, 3]
    path = save(pd.DataFrame(dict.fromkeys(names, values)), tmp_path / f"new.{extension}")
    np.testing.assert_equal(stream(path, {"a": NUMBER})[0]["a"].tolist(), values)


def test_blank_lines_and_empty_rows_at_the_end_are_not_rows(write):
    gap = [","] * 600_000  # More than one of Arrow's blocks.
    frame, _ = stream(write("a,b", "1,2", "", *gap, "3,4", *gap), {"a": NUMBER})
    assert frame["a"].dropna().to_dict() == {0: 1, len(gap) + 1: 3}
    assert len(frame) == len(gap) + 2


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
def test_new_times_are_in_the_zone_of_the_training_file(tmp_path, extension):
    table = pd.DataFrame({"at": pd.date_range("2024-07-01", periods=3, tz="Europe/Berlin")})
    read, like = read_file(save(table, tmp_path / "old.parquet"), ReadOptions())
    new = table.assign(at=table["at"].dt.tz_localize(None)) if extension == "xlsx" else table
    frame, _ = stream(save(new, tmp_path / f"new.{extension}"), like)
    assert frame["at"].tolist() == table["at"].tolist()
    assert frame["at"].dt.tz == read["at"].dt.tz


def test_a_file_with_offsets_is_the_same_whole_and_in_batches(write):
    path = write("a,b", "2024-01-01T10:00+01:00,1")
    whole, like = read_file(path, ReadOptions())
    pd.testing.assert_frame_equal(stream(path, like)[0], whole)


@pytest.mark.parametrize("eight", ["8:00", "08:00", "08:00:00"])
def test_a_time_of_day_is_one_category_in_any_format(tmp_path, write, eight):
    whole, like = read_file(write("a,b", f"{eight},1"), ReadOptions())
    assert whole["a"][0] == eight
    book = openpyxl.Workbook()
    for row in (["a", "b"], [time(8), 1], ["8:00", 2], ["08:00", 3]):
        book.active.append(row)
    book.save(tmp_path / "new.xlsx")
    save(pd.DataFrame({"a": [time(8)], "b": 1}), tmp_path / "new.parquet")
    for name in ("new.xlsx", "new.parquet"):
        assert set(stream(tmp_path / name, like)[0]["a"]) == {eight}
