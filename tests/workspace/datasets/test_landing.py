import csv
import gzip
import random
import re
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from labkit import LabkitError, Workspace
from labkit.transforms import Input, Output, incremental, transform_polars

CLEAN = (
    "id,name,qty,price,day\n007,Müller,1200,1234.5,2027-01-31\n012, Ng ,3,0.25,2027-02-01\n013,NA,,-7.0,2027-02-02\n"
)
ROWS = pl.DataFrame(
    {
        "id": ["007", "012", "013"],
        "name": ["Müller", " Ng ", "NA"],
        "qty": [1200, 3, None],
        "price": [1234.5, 0.25, -7.0],
        "day": [date(2027, 1, 31), date(2027, 2, 1), date(2027, 2, 2)],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def ws(tmp_path):
    with Workspace(tmp_path / "workspace", scratch="landing") as workspace:
        yield workspace


@pytest.fixture
def land(ws, tmp_path):
    def land(content, name="file.csv", type="SNAPSHOT", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        ws.land("raw/feed", tmp_path / name, type, **options)
        return ws.read("raw/feed")

    return land


@pytest.fixture
def save_workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return (tmp_path / "book.xlsx").read_bytes()

    return save


def column(*values):
    return "row;value\n" + "".join(f"r{at};{value}\n" for at, value in enumerate(values))


SAVED = {
    "clean": (CLEAN, {}),
    "byte-order mark and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "bare CR": (CLEAN.replace("\n", "\r"), {}),
    "mixed line ends, and none last": (CLEAN.replace("\n", "\r\n", 2).rstrip(), {}),
    "tabs in UTF-16": (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    "Excel's Unicode Text": (CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"), {"name": "file.txt"}),
    "a mark that overrules the option": (CLEAN.encode("utf-8-sig"), {"encoding": "cp1252"}),
    "packed": (gzip.compress(CLEAN.encode()), {"name": "file.CSV.GZ"}),
    "a JSON array": (ROWS.write_json(), {"name": "file.json"}),
    "JSON Lines by another name, packed": (gzip.compress(ROWS.write_ndjson().encode()), {"name": "file.json.gz"}),
    "bars in cp1252": (CLEAN.replace(",", "|").encode("cp1252"), {"encoding": "cp1252"}),
    "accents apart": (CLEAN.replace("ü", "u\u0308"), {}),
    "German, under a title": (
        "Stand: Mai, 2027\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        {},
    ),
    "quotes round every value": ("".join(f'"{line}"\n'.replace(",", '","') for line in CLEAN.splitlines()), {}),
    "Excel's hint": ("sep=;\n" + CLEAN.replace(",", ";"), {}),
    "details set apart": ("Exported,today\nBy,ERP\n\n" + CLEAN, {}),
    "empty rows": (f"\n{HEADER}\n  \n,,,,\n,,-,-,-\n{BODY},,,,\n\n", {}),
    "a separator ends each line": (CLEAN.replace("\n", ",\n"), {}),
    "a separator ends each row": (f"{HEADER}\n" + BODY.replace("\n", ",\n"), {}),
    "spaces after separators": (CLEAN.replace(",", ", ").replace(" Ng ", '" Ng "'), {}),
    "a total": (f"{CLEAN}Total,,1203,1227.75,\n", {"footer": 1}),
    "two header rows": (f"Who,,What,,\n{CLEAN}", {"header": 2}),
    "no header": (BODY, {"header": 0, "columns": ROWS.columns}),
    "a word for a gap": (CLEAN.replace("NA,,", "NA,tbc,"), {"nulls": ["tbc"]}),
}


@pytest.mark.parametrize(("content", "options"), SAVED.values(), ids=SAVED)
def test_a_file_gives_the_same_rows_however_it_was_saved(land, content, options):
    assert_frame_equal(land(content, **options), ROWS)


def test_every_format_gives_the_same_rows(land, save_workbook, tmp_path):
    ROWS.write_parquet(tmp_path / "file [1].parquet")
    assert_frame_equal(land(None, "file [1].parquet"), ROWS)
    assert_frame_equal(land("\ufeff" + ROWS.write_ndjson().replace("\n", "\r\n\r\n"), "file.JSONL"), ROWS)
    table = [[None, *row] for row in [[], ["A title"], [], ROWS.columns, *ROWS.rows()]]
    assert_frame_equal(land(save_workbook(notes=[["Read me"]], data=table), "file.xlsx"), ROWS)


SPELT = [
    (
        ["1,234.50", "12,34,567", "$5", "($2.50)", "3-", "\u22124", "1.5e3"],
        {},
        [1234.5, 1234567.0, 5.0, -2.5, -3.0, -4.0, 1500.0],
    ),
    (["1\u00a0234,5 €", "2’000", "n/a"], {}, [1234.5, 2000.0, None]),
    (["1,234", "1,234,567"], {}, [1234, 1234567]),
    (["1.234", "0.125"], {}, [1.234, 0.125]),
    (["1.234"], {"decimal": ","}, [1234]),
    (["1.234"], {"decimal": "."}, [1.234]),
    (["9007199254740993"], {}, [9007199254740993]),
    (["12345678901234567890", "1"], {}, ["12345678901234567890", "1"]),
    (["-007", "-7"], {}, ["-007", "-7"]),
    (["1$2", "12"], {}, ["1$2", "12"]),
    (["+4915112345678"], {}, ["+4915112345678"]),
    (["12E3", "45E6"], {}, ["12E3", "45E6"]),
    (["1.10", "1.1"], {"types": {"value": str}}, ["1.10", "1.1"]),
    (["0.10"], {"types": {"value": pl.Decimal(10, 2)}}, pl.Series([Decimal("0.10")], dtype=pl.Decimal(10, 2))),
    (["1", "2", "see note", "see note"], {}, ["1", "2", "see note", "see note"]),
    (["1", "2", "see note"] * 21, {"nulls": ["see note"]}, [1, 2, None] * 21),
    (["1", "TBD", "TBD"], {"nulls": ["TBD"]}, [1, None, None]),
    (["1.1", "1.10"], {"types": {"value": pl.Float64}}, [1.1, 1.1]),
    (["$5", "$5.00"], {}, [5.0, 5.0]),
    (["0.00", "-0.00", "1,200.50", "1200.50"], {}, [0.0, 0.0, 1200.5, 1200.5]),
    (["0.5", "1e3", "2e-105"], {}, [0.5, 1000.0, 2e-105]),
    (["5", "1e3"], {"types": {"value": pl.Float64}}, [5.0, 1000.0]),
    (["5", "1e3", "1.5e+05"], {"types": {"value": pl.Int64}}, [5, 1000, 150_000]),
    (["007"], {"types": {"value": pl.Int64}}, [7]),
    (["TRUE", "false"], {}, [True, False]),
    (["2027/3/4", "4-Mar-27", "4 March 2027", "Mar 4, 2027", "2027-03-04 00:00:00"], {}, [date(2027, 3, 4)] * 5),
    (["04.03.2027", "13.03.2027"], {}, [date(2027, 3, 4), date(2027, 3, 13)]),
    (["3/4/27", "3/13/27"], {}, [date(2027, 3, 4), date(2027, 3, 13)]),
    (["03/04/2027"], {"day_first": True}, [date(2027, 4, 3)]),
    (["4 Sept 2027"], {"types": {"value": pl.Datetime}}, [datetime.combine(date(2027, 9, 4), time())]),
    (["03/03/2027"], {}, [date(2027, 3, 3)]),
    (["20270304"], {"date_format": "%Y%m%d"}, [date(2027, 3, 4)]),
    (["27/03/04"], {"date_format": "%y/%m/%d"}, [date(2027, 3, 4)]),
    (["46450"], {"date_format": "excel", "types": {"value": pl.Date}}, [date(2027, 3, 4)]),
    (["3/13/2027 1:05 pm", "2027-03-13T13:05:00.000"], {}, [datetime.combine(date(2027, 3, 13), time(13, 5))] * 2),
    (["2027-03-04T10:00:00+02:00", "2027-03-04 08:00Z"], {}, [datetime(2027, 3, 4, 8, tzinfo=UTC)] * 2),
]


@pytest.mark.parametrize(("values", "options", "meant"), SPELT, ids=lambda case: str(case)[:24])
def test_values_are_read_as_they_were_meant(land, values, options, meant):
    assert_frame_equal(land(column(*values), **options).select("value"), pl.DataFrame({"value": meant}))


def test_one_clear_column_settles_the_others(land):
    rows = land("a;b;c;d\n1.234;2,5;01/02/2027;13/02/2027\n")
    assert rows.row(0) == (1234, 2.5, date(2027, 2, 1), date(2027, 2, 13))


MANY = ["1"] * 3000
REGIONS = "region,item,n\nEast,a,1\nEast,b,2\n{},3\nWest,a,4\nWest,b,5\n{},9\nNorth,a,7\n"
REFUSED = [
    (column("01/02/2027"), {}, r"line 2.*'value'.*day_first=True for 2027-02-01 or day_first=False for 2027-01-02"),
    (column("5", "1,234"), {}, r'line 3.*decimal="\." for 1234 or decimal="," for 1\.234'),
    (column("13/01/2027", "01/13/2027"), {}, r"line 3.*day_first=True, as other values need"),
    (column("01/13/2027", "01/14/2027"), {"day_first": True}, r"line 2.*day_first=True"),
    (column("1,5", "2.5"), {}, r"line 2.*decimal="),
    (column("2027-02-27", "2027-02-28", "2027-02-30"), {}, r"line 4.*'2027-02-30', which is not a date"),
    (column("2027-03-04 08:00Z", "2027-03-04 09:00Z", "2027-03-04 10:00"), {}, r"line 4.*not a date"),
    (column(*MANY, "about 5"), {}, r"line 3002.*'about 5'.*nulls=.*types="),
    (column("$1", "$2", "€3"), {}, r"line 4.*'€3'"),
    (column("1.005"), {"decimal": ".", "types": {"value": pl.Decimal(10, 2)}}, r"line 2.*does not fit"),
    ("id,ship_date\na,46450\n", {}, r'line 2.*date_format="excel"'),
    ('a,b,c\n"x\ny",2,3\n\nz,2\n', {}, r"Line 5 has 2 of 3 values.*pad=True"),
    ("a,b,c\nx,y,z\nAcme, Inc,y,\n", {"pad": True}, r"Line 3 has 4 of 3 values.*quotes"),
    ("a,b\nx,y,z\nu,v,w\n", {}, r"Column 3 has values but no name.*columns="),
    ('a,b\nx,"open\ny,z\n', {}, r"Line 2 has a quote"),
    (f"{CLEAN}Total,,1203,1227.75,\n", {}, r"line 5, looks like a total.*footer=1"),
    (f"{CLEAN},,1203,1227.75,\n", {}, r"line 5, looks like a total.*footer=1"),
    (f"Who,,What,,\n{CLEAN}", {}, r"either could be the header.*header="),
    ("a,b\nx,1\nSubtotal,1\ny,2\nTotal,3\n", {"footer": 1}, r"subtotal on line 3"),
    (column("9007199254740993", "1.5"), {}, r"line 2.*too many digits"),
    ("a,*\nx,y\n", {}, r"for a pattern"),
    ('{"a": 1}', {"name": "file.jsonl", "footer": 1}, r"footer= does nothing"),
    ('{"a": [1]}\n{"a": 2}', {"name": "file.jsonl"}, r"one kind of value"),
    ("key,value\n" * 11 + f"\n{CLEAN}", {}, r"11 rows stand above.*line 13.*header="),
    (BODY, {}, r"Line 1 has '007'.*header=0"),
    ("amount\n1,5\n2,5\n", {}, r"one column only.*separator="),
    ("a,b;c\nx,y;z\n", {}, r"separator="),
    ("id,ID\nx,y\n", {}, r"Two columns are called 'id'"),
    (CLEAN.encode("cp1252"), {}, r'not UTF-8 text.*encoding="cp1252"'),
    (column("1.1", "1.2", "1.10"), {}, r"line 4.*'1.10'.*same as '1.1' on line 2.*pl.Float64.*pl.String"),
    (column("1.9", "1.10", "1.11"), {}, r"line 3.*'1.10', which may be the key that follows 1.9.*types="),
    (column("0.12345678901234567891", "0.12345678901234567892"), {}, r"line 3.*same as"),
    (column("2027-03-04 08:00:00.0000001", "2027-03-04 08:00:00.0000002"), {}, r"line 3.*same as.*pl.String"),
    (column("1.5e-9"), {"types": {"value": pl.Decimal(10, 2)}}, r"line 2.*does not fit"),
    (column(*range(10), "TBD", "TBD"), {}, r"line 12.*'TBD'.*nulls=.*types="),
    (column(*range(10), "ask Al", "offen"), {}, r"line 12.*'ask Al'.*nulls=.*types="),
    (column(5, *["unknown"] * 50), {}, r"line 3.*'unknown'.*nulls="),
    (column("2027-03-04", "2027-03-05", "2027-03-06", "soon", "soon"), {}, r"line 5.*'soon'.*not a date"),
    ("item,n\na,2\nb,4\nTotal EUR,6\n", {}, r"line 4, looks like a total.*'Total EUR \| 6'.*footer=1"),
    ("item,n\na,2\nb,4\nc,5\n合計,11\n", {}, r"line 5, looks like a total.*footer=1"),
    ("n,item\n2,a\n4,b\n6,Grand total\n", {}, r"line 4, looks like a total.*footer=1"),
    ("item,n\na,1\nb,2\n,3\n", {}, r"line 4, looks like a total.*footer=1"),
    ("item,n\na,1\nb,2\nTotal_EUR,3\n", {}, r"line 4, looks like a total"),
    ("item,n\nE,1\nE Total,1\nW,4\nW Total,4\nN,2\n", {}, r"subtotal on line 3"),
    ('"tier"\n"acme","high"\n"bolt","low"\n', {}, r"either could be the header"),
    ("item,n\nTotal,6\na,2\nb,4\n", {}, r"subtotal on line 2"),
    (REGIONS.format("East Total,", "West Total,"), {"footer": 1}, r"subtotal on line 4.*'East Total \| 3'.*footer=0"),
    (REGIONS.format("East,Total", "West,Total"), {}, r"subtotal on line 4"),
    (REGIONS.format("Итого,", "Итого,"), {}, r"subtotal on line 4"),
    ("name,\nacme,high\nbolt,low\n", {}, r"either could be the header.*header="),
    (",0\nacme,high\nbolt,low\n", {}, r"Line 1 has '0'.*header="),
    (",,tier\nEU,acme,high\nEU,bolt,low\n", {}, r"Column 2 has values but no name.*columns="),
    (CLEAN, {"name": "file.csv.gz"}, r"not a gzip file"),
    (gzip.compress(CLEAN.encode())[:-9], {"name": "file.csv.gz"}, r"cut short"),
    ('[{"a": 1},\n{"a": 2},]', {"name": "file.json"}, r"line 2 breaks that"),
    ('[{"a": 1}, 2]', {"name": "file.json"}, r"Record 2 is not an object"),
    ('{"a": {"0": 1, "1": 2}}', {"name": "file.json"}, r'one object.*orient="records"'),
    ("[]", {"name": "file.json"}, r"empty"),
    ('{"a": 1, "a": 2}', {"name": "file.jsonl"}, r"line 1.*'a' comes twice"),
    ('{"a": [1, "x"]}', {"name": "file.jsonl"}, r"one kind of value"),
    ('{"a": 1}\n{"a": 2}\n{"a": true}', {"name": "file.jsonl"}, r"line 3.*'true'"),
    ('{"a": 9007199254740993}\n{"a": 0.5}', {"name": "file.jsonl"}, r"line 1.*too many digits"),
    ('{"a": 1.5}\n{"a": "1,234"}', {"name": "file.jsonl"}, r"line 2.*two ways"),
    (HEADER, {}, r"no rows"),
    ("", {}, r"empty"),
    ("\n \n", {}, r"empty"),
    (",".join(f"c{at}" for at in range(2001)), {}, r"2,001 columns"),
    (None, {}, r"no such file"),
    (CLEAN, {"name": "file.pdf"}, r"must end in one of"),
    (CLEAN, {"name": "file.xlsx"}, r"not a workbook"),
    (CLEAN, {"name": "file.parquet"}, r"not a Parquet file"),
    ('{"a": 1}\n\n{"a": 2\n', {"name": "file.jsonl"}, r"line 3 breaks that"),
    ('{"a": 1} {"a": 2}\n', {"name": "file.jsonl"}, r"line 1 breaks that"),
    ('{"a": 1}\n\n{"a": 2}\n{"a": "two"}\n', {"name": "file.jsonl"}, r"line 4.*'two'"),
    (CLEAN, {"dayfirst": True}, r"no option 'dayfirst'\. Did you mean day_first\?"),
    (CLEAN, {"encoding": "klingon"}, r"encoding takes"),
    (CLEAN, {"nulls": "tbc"}, r"nulls takes a list"),
    (CLEAN, {"types": {"qty": "number"}}, r"types takes"),
    (CLEAN, {"types": {"quantity": int}}, r"'quantity', and its columns are"),
    (CLEAN, {"date_format": "%Q"}, r"date_format"),
    (CLEAN, {"header": 9}, r"no column names on line 9"),
    (CLEAN, {"footer": 3}, r"leaves none"),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSED, ids=[case[2][:40] for case in REFUSED])
def test_a_doubtful_file_is_refused_with_its_cause_and_nothing_is_committed(ws, land, content, options, message):
    before = ws.write("raw/feed", ROWS)
    with pytest.raises(LabkitError, match=message):
        land(content, **options)
    assert ws.transactions("raw/feed") == [before]


def test_what_only_looks_doubtful_can_be_kept(land):
    assert land("vendor,n\nAcme,1\nTotal,2\n", footer=0)["vendor"].to_list() == ["Acme", "Total"]
    assert land("day,id\n20270304,102311\n", date_format="%Y%m%d").row(0) == (date(2027, 3, 4), 102311)
    assert land("a,b,c\nx,1,2\ny,3\n", pad=True)["c"].to_list() == [2, None]
    assert land("part,2026,2027\nbolt,1,2\n", header=1).columns == ["part", "2026", "2027"]
    assert land(",a,b\n0,x,y\n").columns == ["column_1", "a", "b"]


@pytest.mark.parametrize("value", ["12", "2027-03-04", "true"])
@pytest.mark.parametrize("times", [21, 499, 7000])
def test_words_among_mostly_typed_values_are_refused_however_many(land, value, times):
    with pytest.raises(LabkitError, match=r"line 2, the column 'value' has 'see note'.*nulls=.*pl.String"):
        land(column(*["see note", value, value] * times))


@pytest.mark.parametrize(
    ("name", "content", "dtype"),
    [
        ("more.csv", "id,late\nb,12\n", "Int64"),
        ("more.csv", "id,late\nb,01/02/2027\n", "Date"),
        ("more.jsonl", '{"id": "b", "late": 1.5}', "Float64"),
    ],
)
def test_a_column_that_was_empty_does_not_turn_later_values_into_text(land, name, content, dtype):
    land("id,late\na,\n")
    with pytest.raises(LabkitError, match=rf"'late' has.*empty until now.*SNAPSHOT.*pl.{dtype}"):
        land(content, name, "APPEND")
    assert land(content, name, "APPEND", types={"late": pl.String}).height == 2
    assert land(content, f"again-{name}", "APPEND").height == 3


def test_a_column_that_was_empty_takes_text(land):
    land("id,zip,note\na,,\n")
    assert land("id,zip,note\nb,01067,late\n", "more.csv", "APPEND").row(-1) == ("b", "01067", "late")


@pytest.mark.parametrize("start", ["\ufeffx", "x^", "a, b", 'say "a"'])
def test_a_block_may_start_with_anything(land, monkeypatch, start):
    monkeypatch.setattr("labkit.workspace.datasets.landing.sources.BLOCK", 1)
    rows = pl.DataFrame({"a": [start] * 2, "b": ["x", "y"]})
    assert_frame_equal(land(rows.write_csv()), rows)


def test_a_series_keeps_its_first_row(land):
    rows = land(",tier\nacme,high\nbolt,low\n")
    assert rows.to_dict(as_series=False) == {"column_1": ["acme", "bolt"], "tier": ["high", "low"]}


def test_a_supplier_called_total_is_no_total(land):
    assert land("vendor,year,n\nAcme,2027,5\nTotal Wine,2027,5\nBolt,2027,1\nTotal,2027,8\nNg,2027,3\n").height == 5


def test_a_json_number_means_the_same_whatever_the_strings_do(land):
    records = '{"a": 1.234, "b": "1,5", "c": NaN, "d": {"x": 1}}\n{"a": "n/a", "b": 2.125, "c": 1, "d": {"y": [2]}}\n'
    assert land(records, "file.jsonl").rows() == [
        (1.234, 1.5, None, {"x": 1, "y": None}),
        (None, 2.125, 1, {"x": None, "y": [2]}),
    ]
    assert land('[{"id": 123456789012345678901}, {"id": 1}]', "file.json").rows() == [
        ("123456789012345678901",),
        ("1",),
    ]


def test_unpacking_stops_at_the_limit(land, monkeypatch):
    monkeypatch.setattr("labkit.workspace.datasets.landing.MAX_BYTES", 10_000)
    with pytest.raises(LabkitError, match="holds over"):  # and never reaches the damaged end
        land(gzip.compress(b"a,b\n" * 1_000_000)[:-9], "file.csv.gz")


def test_markers_beside_the_data_are_no_rows(ws):
    with ws.transaction("raw/feed", "SNAPSHOT") as tx:
        tx.write("part-0.parquet", ROWS)
        tx.write("_more.csv", CLEAN.encode())
        for path in ("_SUCCESS", "day=1/_started_7", "day_$folder$"):
            tx.write(path, b"")
        for path in (".part-0.parquet.crc", "_committed_7", "_metadata", ".DS_Store", "._more.csv", "_temporary/0"):
            tx.write(path, b"\0\1")
    assert_frame_equal(ws.read("raw/feed"), pl.concat([ROWS, ROWS]))


@pytest.fixture(params=["land", "one transaction", "upload"])
def join(request, ws, tmp_path):
    """Adds a second file to a first, in each of the ways that there are."""

    def join(*contents):
        first, second = tmp_path / "first.csv", tmp_path / "second.csv.gz"
        first.write_bytes(contents[0].encode())
        second.write_bytes(gzip.compress(contents[1].encode()))
        if request.param == "one transaction":
            with ws.transaction("raw/feed", "SNAPSHOT") as tx:
                tx.land(first)
                tx.land(second)
        else:
            ws.land("raw/feed", first)
        if request.param == "land":
            ws.land("raw/feed", second, "APPEND")
            assert ws.files("raw/feed") == ["first.parquet", "second.parquet"]
        if request.param == "upload":
            with ws.transaction("raw/feed", "APPEND") as tx:
                tx.write(second.name, second.read_bytes())
        return ws.read("raw/feed")

    return join


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("10115", "01067", r"first character.*pl.Int64.*pl.String"),
        ("10115", "+4915112345678", r"first character"),
        ("10115", "12E3", r"not a number"),
        ("$5.00", "¥500", r"amounts are in \$.*types="),
        ("1.1", "1.10", r"same as a value that an earlier file.*types="),
        ("1.10", "1.1", r"same as a value"),
        ("0.5", "9007199254740993", r"too many digits"),
    ],
)
def test_a_later_file_keeps_its_meaning_or_is_refused(join, first, second, message):
    with pytest.raises(
        LabkitError, match=rf"second.csv.gz.*line 2, the column 'value' has '{re.escape(second)}'.*{message}"
    ):
        join(column(first), column(second))


def test_an_upload_is_held_to_the_files_that_an_incremental_job_does_not_read(ws, land):
    @incremental()
    @transform_polars(Output("copy"), rows=Input("raw/feed"))
    def copy(rows):
        return rows

    land(column("$5.00"))
    ws.publish(copy)
    ws.build("copy")
    with ws.transaction("raw/feed", "APPEND") as tx:
        tx.write("second.csv", column("¥500").encode())
    with pytest.raises(LabkitError, match=r"amounts are in \$"):
        ws.build("copy")


def test_a_later_file_may_be_saved_in_another_way(join):
    rows = join("id,price,kg\n007,$5.50,1.25\n", "Prices\n\nKG;ID;Price\n2,50;8;6,5 $\n3;9;7\n")
    assert rows.rows() == [("007", 5.5, 1.25), ("8", 6.5, 2.5), ("9", 7.0, 3.0)]


def test_a_currency_binds_only_while_its_file_is_in_the_view(land):
    land(column("$5.00"))
    land(column("6.00"), "plain.csv", "APPEND")
    with pytest.raises(LabkitError, match="amounts are in"):
        land(column("€7.00"), "euros.csv", "APPEND", types={"value": pl.Float64})
    assert land(column("€4.00"), "file.csv", "UPDATE")["value"].to_list() == [6.0, 4.0]


def test_a_column_need_be_called_a_quantity_only_once(land):
    land(column("6.50"))
    land(column("6.5"), "resaved.csv", "APPEND", types={"value": pl.Float64})
    assert land(column("6.5000"), "more.csv", "APPEND")["value"].to_list() == [6.5] * 3


def test_a_file_that_joins_a_view_takes_its_names_and_types(land):
    land(CLEAN)
    rows = land("Day;PRICE;Qty;name;ID;note\n4 Mar 2027;5;2.0;123;99;new\n", "more.csv", "APPEND")
    assert rows.row(-1) == ("99", "123", 2, 5.0, date(2027, 3, 4), "new")
    assert land(f"{HEADER},note", "quiet-day.csv", "APPEND").height == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",3,", ",3.5,"), r"line 3, the column 'qty' has '3.5', which does not fit its type, Int64"),
        (CLEAN.replace("2027-02-01", "soon"), r"line 3, the column 'day' has 'soon', which is not a date"),
        (CLEAN.replace("2027-02-01", "2027-02-01 09:30"), r"line 3, the column 'day'.*no time of day"),
        (CLEAN.replace("price", "cost"), r"has a column 'price'"),
    ],
)
def test_a_file_that_does_not_fit_the_view_is_refused(ws, land, content, message):
    land(CLEAN)
    with pytest.raises(LabkitError, match=message):
        land(content, "more.csv", "APPEND")
    assert len(ws.transactions("raw/feed")) == 1


def test_parquet_keeps_its_types_and_joins_a_view_only_without_loss(land, tmp_path):
    pl.DataFrame({"code": ["1", ""], "n": [1, 2]}).write_parquet(tmp_path / "a.parquet")
    assert land(None, "a.parquet").rows() == [("1", 1), ("", 2)]
    pl.DataFrame({"code": [3], "n": [3.0]}).write_parquet(tmp_path / "b.parquet")
    assert land(None, "b.parquet", "APPEND").row(-1) == ("3", 3)
    pl.DataFrame({"code": ["4"], "n": [4.125]}).write_parquet(tmp_path / "c.parquet")
    with pytest.raises(LabkitError, match=r"row 1, the column 'n' has '4\.125'"):
        land(None, "c.parquet", "APPEND")
    pl.DataFrame({"code": ["5"], "n": [b"\xff"]}).write_parquet(tmp_path / "d.parquet")
    with pytest.raises(LabkitError, match="column 'n'"):
        land(None, "d.parquet", "APPEND")


def test_numbers_in_a_workbook_are_exact_whatever_its_text_does(land, save_workbook):
    rows = [["a", "b", "typed", "at"], [1.234, 1.23456789012e-7, "1.234,5", time(9, 30)]]
    assert land(save_workbook(data=rows), "file.xlsx", decimal=",").row(0) == (
        1.234,
        1.23456789012e-7,
        1234.5,
        "09:30:00",
    )


def test_a_doubtful_workbook_is_refused(land, save_workbook, tmp_path):
    table = [["a", "b"], ["x", 1], ["y", 2]]
    with pytest.raises(LabkitError, match=r"sheet=.*'May', 'June'"):
        land(save_workbook(May=table, June=table[:2]), "file.xlsx")
    assert land(None, "file.xlsx", sheet="June").height == 1
    with pytest.raises(LabkitError, match=r"row 5, the column 'b' has '#ERROR!'"):
        land(save_workbook(data=[[], *table, ["z", "#DIV/0!"]]), "file.xlsx")
    with zipfile.ZipFile(tmp_path / "vast.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:XFD1048576"/>')
    with pytest.raises(LabkitError, match="XFD1048576"):
        land(None, "vast.xlsx")


def test_lines_are_counted_across_blocks(land, monkeypatch):
    monkeypatch.setattr("labkit.workspace.datasets.landing.sources.BLOCK", 5)
    with pytest.raises(LabkitError, match=r"line 9.*'four'"):
        land('a,b\nw,1\n\n"long\nand\nbroken",2\nx,3\n\ny,four')


@pytest.mark.parametrize("separator", ",;\t|")
def test_any_text_survives(land, tmp_path, monkeypatch, separator):
    monkeypatch.setattr("labkit.workspace.datasets.landing.sources.BLOCK", 500)
    draw = random.Random(separator)
    rows = [tuple("x".join(draw.choices(" ,;|\t\"\n'\\é1", k=4)) for _ in range(3)) for _ in range(300)]
    with (tmp_path / "file.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("a", "b", "c"), *rows])
    assert land(None).rows() == rows


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("r,x,p\na,10,1.5\nb,20,2.5\nc,40,3.5\nOverall,70,2.5\n", "last row, on line 5"),
        ("r,x\nAll regions,60\na,10\nb,20\nc,30\n", "subtotal on line 2"),
        ("r,s\na,x\nr,s\nb,y\n", "names come again on line 3"),
    ],
)
def test_a_row_that_is_no_data_is_refused_until_it_is_asked_for(ws, tmp_path, text, problem):
    (tmp_path / "report.csv").write_text(text, encoding="utf-8")
    with pytest.raises(LabkitError, match=problem):
        ws.land("report", tmp_path / "report.csv")
    ws.land("report", tmp_path / "report.csv", footer=0)
    assert ws.read("report").height == text.count("\n") - 1


@pytest.mark.parametrize(
    ("usual", "last", "landed"),
    [("None", "true", True), ("N/A", "May 5 2027", date(2027, 5, 5)), ("bolt", "\u00a0", None), ("bolt", "NA", "NA")],
)
def test_one_value_after_thousands_of_words_is_not_overlooked(land, usual, last, landed):
    rows = "".join(f"k{number},{usual}\n" for number in range(5000))
    assert land(f"key,value\n{rows}z,{last}\n", footer=0)["value"][-1] == landed
