"""Files that a careless reader takes without complaint, and gets wrong."""

import numpy as np
import pandas as pd
import pytest

from qmodels import InputError, read_table

MANY = 110_000  # Beyond every sample, and more than one of Arrow's blocks.


@pytest.fixture
def read(tmp_path):
    def write_and_read(*lines, saved_as="utf-8", **options):
        path = tmp_path / "table [1]*.csv"
        path.write_bytes("\n".join([*lines, ""]).encode(saved_as))
        return read_table(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    ("header", "saved_as"),
    [
        ("température;durée", "cp1252"),
        ("Größe;Preis €", "cp1252"),
        ("area m²;°C", "cp1252"),
        ("面积;价格", "gbk"),
        ("面積;価格", "cp932"),
        ("площадь;цена", "cp1251"),
        ("面积;价格", "utf-16"),
        ("面积;价格", "utf-16-be"),
    ],
)
def test_a_few_names_above_many_digits_show_the_encoding(read, header, saved_as):
    table = read(header, *["1,5;2"] * 3000, saved_as=saved_as)
    assert list(table) == header.split(";")
    assert table.iloc[-1].tolist() == [1.5, 2]


@pytest.mark.parametrize("saved_as", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, saved_as):
    table = read("city,rent", *["Paris,1200"] * MANY, "Orléans,900", saved_as=saved_as)
    assert table["city"].iloc[-1] == "Orléans"


def test_a_wrong_encoding_is_refused(read):
    with pytest.raises(InputError, match=r"not text in utf-8.*--encoding"):
        read("a,b", *["x,1200.5"] * MANY, "é,2", saved_as="cp1252", encoding="utf-8")


def test_an_accent_is_one_category_however_it_is_encoded(read):
    assert read("a,b", "Cafe\u0301 X,1", "Caf\u00e9\u00a0X,2")["a"].tolist() == ["Café X"] * 2


@pytest.mark.parametrize(
    "lines", [["1.5,2", "2.5,3"], ["Paris,1200", "Köln,900"], ["1,1,2", "3,4,5"], ["1,,2", "3,4,5"]]
)
def test_a_file_without_a_header_is_refused(read, lines):
    with pytest.raises(InputError, match="no header"):
        read(*lines)


@pytest.mark.parametrize("header", ["0,1,2", "y,0.05,0.95", "2019,2020,2021", ",a,b", "a,,b"])
def test_numbers_and_gaps_can_be_names(read, header):
    assert read(header, "5,3,8", "6,1,9").to_numpy().tolist() == [[5, 3, 8], [6, 1, 9]]


def test_skip_rows_says_where_the_header_is(read):
    assert list(read("400,450", "1,5", skip_rows=0)) == ["400", "450"]


def test_the_commas_of_a_single_column_are_decimal_marks(read):
    assert read("area", "1,5", "2", "3,25")["area"].tolist() == [1.5, 2, 3.25]


def test_a_row_with_a_stray_value_does_not_replace_a_header_with_a_gap(read):
    with pytest.raises(InputError, match="'c' holds numbers, but also 'T'"):
        read("a,,c", "1,2,T", "3,4,5", "6,7,8")


def test_rows_with_gaps_are_not_a_title(read):
    assert len(read("a,b,c", "1,,", ",2,", *["1,2,3", "4,5,7"] * 3)) == 8


def test_na_is_a_value_beside_abbreviations_or_empty_cells(read):
    lines = ["country,region,market,city,rent", "ZA,EMEA,Asia,Durban,1", "NA,NA,NA,NA,NA"]
    table = read(*lines, "BW,APAC,,Maun,3")
    assert table.iloc[1].fillna("").tolist() == ["NA", "NA", "NA", "", ""]
    assert read(*lines, text=["city"])["city"][1] == "NA"
    assert read("country", "ZA", "NA", missing=["NA"])["country"].isna().tolist() == [False, True]


def test_a_dash_is_a_category_among_words(read):
    assert read("a,b", "x,1", "-,2", "None,3")["a"].tolist() == ["x", "-", "None"]


def test_an_accountants_zero_is_not_missing(read):
    with pytest.raises(InputError, match="accounting format"):
        read("a,b", "x, 12.50 ", "y, -   ")


@pytest.mark.parametrize("label", ["Average", "Mean:", "", "Overall"])
def test_a_row_of_averages_is_refused(read, label):
    values = np.random.default_rng(0).normal(50, 20, (30, 2)).round(2)
    rows = [f"x,{a},{b}" for a, b in values]
    with pytest.raises(InputError, match="row of averages"):
        read("a,b,c", *rows, "{},{:.2f},{:.2f}".format(label, *values.mean(axis=0)))


def test_average_can_be_a_grade(read):
    assert len(read("grade,price", "Good,9", "Poor,1", "Fine,8", "Average,3")) == 4


def test_totals_above_a_note_are_refused(read):
    with pytest.raises(InputError, match="row of totals"):
        read("a,b", "x,1", "y,2", "Total,3", "Source: a survey,")


@pytest.mark.parametrize("n_before", [1, MANY])
@pytest.mark.parametrize(
    "rows",
    [
        ['1,"pipe,2', "3,hose,4", '5,nail 5",6', "7,nut,8"],
        ['1,"pipe,2', "3,hose,4"],
        ['"1,pipe,2', '3,"hose",4', "5,nut,6"],
        ['1,pipe,"2', "3,hose,4", "5,nut,6"],
    ],
)
def test_a_stray_quote_does_not_swallow_rows(read, rows, n_before):
    with pytest.raises(InputError, match=f"stray quote.* line {n_before + 2} "):
        read("a,item,b", *["1,bolts,2"] * n_before, *rows)


def test_a_quoted_cell_can_have_lines_and_commas(read):
    table = read("a,address,b", '1,"12 Main St,\nSpringfield, IL",2', '3,5" nail,4')
    assert table["address"].tolist() == ["12 Main St,\nSpringfield, IL", '5" nail']


@pytest.mark.parametrize(
    ("usual", "odd"), [("1.5", "T"), ("12", "0x1F"), ("1.5", "2,5"), ("2024-01-01", "2024-02-30")]
)
def test_one_stray_value_deep_in_a_file_is_found(read, usual, odd):
    rows = [f"{usual};x"] * 30_001
    with pytest.raises(InputError, match=f"'a'.*'{odd}'"):
        read("a;b", *rows, f"{odd};x", *rows[:777])


@pytest.mark.parametrize(
    ("usual", "telling", "meaning"),
    [
        ("1.250", "2,5", 1250),
        ("01/02/2024", "13/02/2024", pd.Timestamp("2024-02-01")),
        ("01/02/2024", "02/13/2024", pd.Timestamp("2024-01-02")),
        ("120", "007", "120"),
    ],
)
def test_one_value_deep_in_a_file_settles_its_column(read, usual, telling, meaning):
    rows = [f"{usual};x"] * 30_001
    assert read("a;b", *rows, f"{telling};x", *rows[:777])["a"][0] == meaning


def test_one_column_of_dates_settles_another(read):
    assert read("start,end", "01/02/2024,13/02/2024")["start"][0] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize(
    "text",
    [
        "2024-02-13T09:30",
        "13. 2. 2024 9:30",
        "2024. 2. 13. 9:30",
        "2024.02.13. 09:30",
        "2024/2/13 9:30",
        "13.02.2024, 09:30",
        "Feb 13, 2024 9:30 am",
        "Tuesday, February 13, 2024 09:30",
        "13-FEB-2024 09:30",
        "2024年2月13日 09:30",
        "45335.395833333",
    ],
)
def test_spellings_of_one_moment(read, text):
    assert read("Order date;b", f"{text};1").iloc[0, 0] == pd.Timestamp("2024-02-13 09:30")


def test_numbers_are_dates_only_under_a_name_that_says_so(read):
    table = read(
        "date,saleDate,sales to date,update,day,timestamp", "45292,20240101" + ",45292" * 4
    )
    assert table.iloc[0].tolist() == [pd.Timestamp("2024-01-01")] * 2 + [45292] * 4


@pytest.mark.parametrize(
    ("text", "form"),
    [("13/02/24", "%d/%m/%y"), ("13-Feb-24", "%d-%b-%y"), ("2/13/24 0:00", "%m/%d/%y")],
)
def test_a_year_of_two_digits_needs_the_format_that_is_suggested(read, text, form):
    with pytest.raises(InputError, match=f"--date-format.*'{form}'"):
        read("a,b", f"{text},1")
    assert read("a,b", f"{text},1", date_format=form)["a"][0] == pd.Timestamp("2024-02-13")


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("1. 2. 2024", "%d. %m. %Y"),
        ("2024020100", "%Y%m%d%H"),
        ("01022024", "%d%m%Y"),
        ("1022024", "%d%m%Y"),
        ("2024_032", "%Y_%j"),
    ],
)
def test_a_column_that_fits_the_given_format_is_dates(read, text, form):
    table = read("a,b,c", *[f"{text},112024,10101010"] * 2, date_format=form)
    assert table.iloc[0].tolist() == [pd.Timestamp("2024-02-01"), 112024, 10101010]


@pytest.mark.parametrize(
    "text", ["13 févr. 2024", "13. März 2024", "13 de mayo de 2024", "Sept. 13, 2024"]
)
def test_a_date_that_cannot_be_read_is_not_a_category(read, text):
    with pytest.raises(InputError, match=f"'a' has the date '{text}'.*2024-12-31"):
        read("a;b", f"{text};1")


@pytest.mark.parametrize("clock", ["T10:30:00+01:00", " 04:30:00.000-05", " 09:30:00 UTC"])
def test_a_time_with_an_offset_is_in_utc(read, clock):
    assert read("a;b", f"2024-02-13{clock};1")["a"][0] == pd.Timestamp("2024-02-13 09:30Z")


def test_numbers_with_a_unit_do_not_become_categories(read):
    with pytest.raises(InputError, match=r"'0.5 kg'.*no unit"):
        read("weight", *(f"{n}.5 kg" for n in range(50)))
    assert read("term", "36 months", "60 months")["term"].tolist() == ["36 months", "60 months"]


@pytest.mark.parametrize(
    "text", ["192.168.0.1", "555 1234 567", "12345678901234567890", "A-17", "12-ABC-2024"]
)
def test_identifiers_stay_text(read, text):
    assert read("id,b", f"{text},1")["id"].tolist() == [text]


def test_the_table_can_be_changed(read):
    table = read("a,b,c", "1.5,2,2024-01-01")
    table.loc[0] = [2.5, 3, pd.Timestamp("2025-01-01")]
    assert table["a"][0] == 2.5


@pytest.mark.parametrize("cells", [("1.5", "-999.0", "-999"), ("1,5", "-999,0", "-999,00")])
@pytest.mark.parametrize("code", ["-999", "-999.0"])
def test_a_number_for_no_value_is_compared_as_a_number(read, cells, code):
    table = read("a;b", *(f"{cell};x" for cell in cells), missing=[code])
    np.testing.assert_equal(table["a"].tolist(), [1.5, np.nan, np.nan])


def test_a_word_for_no_value_that_numbers_need_is_not_meant_for_text(read):
    table = read(
        "rain,grade,job", "T,T,unknown", "1.5,A,?", "?,B,cook", missing=["T", "unknown", "?"]
    )
    assert table["grade"].tolist() == ["T", "A", "B"]
    assert table.isna().sum().tolist() == [2, 0, 2]


@pytest.mark.parametrize("delimiter", ";\t")
def test_a_point_may_stand_between_thousands_except_between_commas(read, delimiter):
    lines = ["d,einw", "13.02.2024,1.200", "14.02.2024,950", "15.02.2024,12.500"]
    assert read(*lines)["einw"].tolist() == [1.2, 950, 12.5]
    lines = [line.replace(",", delimiter) for line in lines]
    with pytest.raises(InputError, match=r"'einw' has '1.200'.*--decimal"):
        read(*lines)
    assert read(*lines, decimal=",")["einw"].tolist() == [1200, 950, 12500]


@pytest.mark.parametrize(
    ("form", "n_rows"),
    [
        *((form, 2) for form in ("CHF {}.50", "{},50 zł", "R$ {},50", "{}.50元", "{} ₽", "₩{}")),
        *((form, 30) for form in ("ZAR {}.50", "{},50 грн", "{}公斤")),
        ("<0.{}", 2),
    ],
)
def test_amounts_do_not_become_categories(read, form, n_rows):
    with pytest.raises(InputError, match=r"'a' holds numbers.*plain numbers.*--text 'a'"):
        read("a;b", *(form.format(number) + ";x" for number in range(n_rows)))


@pytest.mark.parametrize(("n_traces", "others"), [(9, ["M", "0", "0.1"]), (MANY, ["0.1", "0.2"])])
def test_numbers_among_many_traces_do_not_become_categories(read, n_traces, others):
    traces = ["T"] * n_traces
    with pytest.raises(InputError, match="'rain' holds numbers, but also 'T'"):
        read("rain", *traces, *others, *traces[:777])


def test_bands_and_numbered_labels_are_categories(read):
    rows = [f"{('<18', '18-65', '>65')[number % 3]},Store {number},1" for number in range(30)]
    assert read("age,store,y", *rows).iloc[0].tolist() == ["<18", "Store 0", 1]


@pytest.mark.parametrize("start", [2**53, 10**17])
def test_long_identifiers_do_not_merge(read, start):
    table = read("id,b", f"{start},1", f"{start + 1},2", ",3")
    assert table["id"][:2].tolist() == [str(start), str(start + 1)]
