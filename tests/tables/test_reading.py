import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qmodels import InputError, read_table

CLEAN = "city,code,floor area,rent\nKöln,007,54.5,1200\nNew York,120,,2350\nParis,012,-0.25,990\n"
EXPECTED = pd.DataFrame(
    {
        "city": ["Köln", "New York", "Paris"],
        "code": ["007", "120", "012"],
        "floor area": [54.5, np.nan, -0.25],
        "rent": [1200, 2350, 990],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param("\ufeff" + CLEAN, id="byte-order mark"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(CLEAN.replace(",", "\t"), id="tabs"),
        pytest.param(CLEAN.replace(",", ";"), id="semicolons"),
        pytest.param(GERMAN, id="decimal commas"),
        pytest.param(GERMAN.replace("1200", "1.200").replace("2350", "2.350"), id="1.200"),
        pytest.param(CLEAN.replace("1200", '"1,200"'), id="1,200"),
        pytest.param(CLEAN.replace(",", " , "), id="stray spaces"),
        pytest.param("\n" + CLEAN.replace("\n", "\n\n,,,\n"), id="blank rows"),
        pytest.param(CLEAN.replace("\n", ",\n"), id="trailing delimiter"),
        pytest.param(CLEAN.replace(",,", ",N/A,"), id="N/A"),
        pytest.param(CLEAN.replace("-", "\N{MINUS SIGN}"), id="typographic minus"),
        pytest.param(CLEAN.encode("cp1252"), id="Windows"),
        pytest.param(CLEAN.encode("utf-16"), id="UTF-16"),
        pytest.param(CLEAN.encode("utf-16-le"), id="UTF-16 without a mark"),
        pytest.param("Rents in 2024\n" + CLEAN, id="title"),
        pytest.param("Rents in 2024,,,\n" + CLEAN, id="padded title"),
        pytest.param("Rents, 2024\nSaved:;31.12.2024\n\n" + GERMAN, id="title and date"),
        pytest.param(CLEAN.replace("\n", "\r"), id="CR"),
        pytest.param(CLEAN.replace("New York", '"New York"').replace(",", ", "), id="quotes"),
        pytest.param(CLEAN.replace(",007,", ', "007",'), id="space before a quote"),
        *(
            pytest.param(CLEAN.replace(",,", f",{word},"), id=word)
            for word in ("NULL", "-", "?", ".", "None", "#DIV/0!")
        ),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    pd.testing.assert_frame_equal(read(content), EXPECTED)


def test_a_stray_value_is_refused_with_the_option_that_settles_it(read):
    content = CLEAN.replace(",,", ",T,")
    with pytest.raises(InputError, match=r"'floor area'.*--missing 'T'"):
        read(content)
    pd.testing.assert_frame_equal(read(content, missing=["T"]), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "several columns named 'a'"),
        ("a,b\n1,2\n1,2,3\n", "line 3"),
        ("a,b\n$5,1\n$7,2\n", "'a' holds numbers, but also '\\$5'"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row of totals"),
        ("a\n2024-01-01\n2024-01-02\nsoon\n", "'a' holds dates, but also 'soon'"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_number_can_stand_for_a_missing_value(read):
    assert read("a\n1.5\n-999\n", missing=["-999"])["a"].isna().tolist() == [False, True]


def test_a_column_can_be_kept_as_text(read):
    assert read("rooms\n1\n2\n3+\n", text=["rooms"])["rooms"].tolist() == ["1", "2", "3+"]


def test_one_padded_number_does_not_make_a_code_of_a_measurement(read):
    assert read("a\n1.5\n07\n")["a"].tolist() == [1.5, 7]


def test_a_comma_in_a_name_does_not_hide_the_semicolons(read):
    assert list(read("area, m2;rent\n1,5;2\n")) == ["area, m2", "rent"]


def test_an_ambiguous_comma_needs_the_decimal_mark(read):
    content = "a;b\n1,234;1\n5,678;2\n"
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        read(content)
    assert read(content, decimal=",")["a"].tolist() == [1.234, 5.678]
    assert read(content, decimal=".")["a"].tolist() == [1234, 5678]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
def test_dates_are_read_in_any_order_that_the_column_settles(read, form):
    dates = pd.date_range("2024-02-01", periods=20)
    assert read("\n".join(["day", *dates.strftime(form)]))["day"].tolist() == list(dates)


def test_ambiguous_dates_need_a_format(read):
    content = "day\n01/02/2024\n01/03/2024\n"
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-format"):
        read(content)
    assert read(content, date_format="%d/%m/%Y")["day"].dt.month.tolist() == [2, 3]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=8))
def test_numbers_are_read_to_the_last_bit(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("numbers") / "table.csv"
    pd.DataFrame({"a": numbers}).to_csv(path, index=False)
    assert read_table(path)["a"].tolist() == numbers


@pytest.mark.parametrize("row", ["4,5", "Source: a survey"])
def test_a_row_with_too_few_fields_is_refused(read, row):
    with pytest.raises(InputError, match=r"line 6 has \d of 3 fields"):
        read(f'Title\na,b,c\n"x\ny",2,\n\n{row}\n', skip_rows=1)


def test_a_row_need_not_fill_columns_that_are_empty_throughout(read):
    assert read("a,b,,\n1,\n2,3\n")["b"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("sep=;\na;b\n1;2\n", ["a", "b"]),
        ('"area\n(m2)";rent\n1,5;2\n', ["area\n(m2)", "rent"]),
        ("a,b;c,d\n1,2,3\n", ["a", "b;c", "d"]),
    ],
)
def test_the_first_line_alone_does_not_settle_the_delimiter(read, content, names):
    assert list(read(content)) == names


@pytest.mark.parametrize("closing", [",,78", "Summe,,78", ",Total,5"])
def test_a_row_of_totals_is_refused_whatever_its_label(read, closing):
    rows = [f"x,y,{number}" for number in range(1, 13)]
    with pytest.raises(InputError, match="row of totals"):
        read("\n".join(["a,b,c", *rows, closing]))


def test_a_doubling_column_is_not_a_sum(read):
    assert len(read("\n".join(["a", *(str(2**power) for power in range(20))]))) == 20


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%Y", "%b %Y", "%B %Y"])
def test_months_are_dates(read, form):
    months = pd.date_range("2023-01-01", periods=20, freq="MS")
    assert read("\n".join(["month", *months.strftime(form)]))["month"].tolist() == list(months)


def test_what_may_not_be_a_month_stays_text_unless_a_format_is_given(read):
    content = "season,month\n2011-12,Jan-20\n2012-13,Feb-20\n"
    assert read(content).iloc[1].tolist() == ["2012-13", "Feb-20"]
    assert read(content, date_format="%b-%y")["month"][1] == pd.Timestamp("2020-02-01")


@pytest.mark.parametrize("form", ["%m/%d/%Y %I:%M %p", "%d/%m/%Y %I:%M:%S %p"])
@pytest.mark.parametrize("start", ["2024-01-13 00:00", "2024-01-13 13:00"])
def test_times_on_a_twelve_hour_clock_are_read(read, form, start):
    times = pd.date_range(start, periods=24, freq="h")
    assert read("\n".join(["at", *times.strftime(form)]))["at"].tolist() == list(times)


@pytest.mark.parametrize(
    "options", [{"date_format": "%Q"}, {"date_format": "%d/%d/%Y"}, {"skip_rows": -1}]
)
def test_an_impossible_option_is_refused(read, options):
    with pytest.raises(InputError, match=r"date format|skip_rows"):
        read("day\n01/02/2024\n", **options)
