"""How `vercd split` reads tables and lists, as people and programs save them."""

import json

import pytest
from harness import write_tree
from splitting import Splitter

# In time order, 007 turns a corner, passing "über" and keeping away from "c". In the order of the
# rows it would take the diagonal, through "c".
ROWS = [
    ("007", "10.5", "48.1", "-11.1"),
    ("über", "1.5", "48.1", "-11.15"),
    ("007", "100.5", "48.2", "-11.2"),
    ("c", "1.5", "48.15", "-11.15"),
    ("007", "20.5", "48.1", "-11.2"),
]
HEADER = ("log_id", "time", "lat", "lon")


def table(delimiter=",", header=HEADER, cell=str, end="\n", times=None):
    rows = [(name, (times or {}).get(time, time), *rest) for name, time, *rest in ROWS]
    return "".join(delimiter.join(map(cell, row)) + end for row in [header, *rows])


def timed(*times):
    return table(";", times=dict(zip(("1.5", "10.5", "20.5", "100.5"), (times[0], *times))))


def json_lines(cell):
    objects = [dict(zip(HEADER, (name, *map(cell, rest)))) for name, *rest in ROWS]
    return "".join(json.dumps(row | {"tags": [1]}) + "\n\n" for row in objects)


FORMS = {
    "plain": table(),
    "no last newline": table().strip(),
    "windows": "\ufeff" + table(end="\r\n"),
    "old mac": table(end="\r"),
    "decimal commas": table(";").replace(".", ","),
    "quoted decimal commas": table(cell=lambda text: '"' + text.replace(".", ",") + '"'),
    "unicode text": table("\t", end="\r\n").encode("utf-16"),
    "headings": table(header=("Log ID", "TIMESTAMP", "Latitude (°)", "Longitude_deg")),
    "title": 'sep=;\n"Fleet, May\n;;;\n\n' + table(";"),
    "empty rows and columns": table(end=",,\n,,,,,\n\n"),
    "spaces": table(" , ", cell=lambda text: f"\u00a0{text}"),
    "minus signs": table().replace("-", "\u2212"),
    "guarded zeros": table().replace("007", '="007"'),
    "joined files": "\ufeff" + table() + "\ufeff" + table(),
    "other columns": table(end=',"a ""b"",\nc",\0\n').encode().replace(b"\0", b"\xe9"),
    "rows with no fix": table() + "007,15,,\n007,16,NaN,NaN\n",
    "iso times": timed("2024-01-31T23:00:00Z", "2024-01-31 22:30:00.5-01:00", "2024-02-01 0:10"),
    "german times": timed("31.01.2024 23:00", "01.02.2024 9:00", "01.02.2024 10:00"),
    "one american day": timed("1/2/2024 11:59 AM", "1/2/2024 12:01 PM", "1/2/2024 1:00 PM"),
    "times of day": timed("9:59:59", "10:00:00,1", "10:00:00,25"),
    "thousands": timed("999.5", "1,000.5", "1,000,000"),
    "json lines": json_lines(float),
    "json lines with NaN": json_lines(float)
    + json.dumps({"note": '"\\', "log_id": "007", "lat": float("nan"), "lon": None}),
    "json lines of text": json_lines(str),
}


@pytest.fixture
def split(tmp_path, env):
    return Splitter(tmp_path, env)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_tracks(split, form):
    assert split.tied_to("007", FORMS[form], "--distance", "100m") == {"007", "über"}
    assert (split.out / "test.txt").read_text() == "c\n"


def test_columns_can_be_named_and_rows_can_give_the_order(split):
    flags = ["--distance", "100m", "--column", "id=run", "--column", "lat=Y", "--column", "lon=x"]
    text = table(header=("run", "tick", "y", "x"))
    assert split.tied_to("007", text, *flags, "--column", "time=tick") == {"007", "über"}
    assert split.tied_to("007", text, *flags) == {"007", "c"}
    assert "tracks follow the rows" in split.report["notes"][0]
    assert split.tied_to("007", table(), "--distance", "100m", "--column", "time=") == {"007", "c"}


FAULTS = {
    "is empty": "",
    "has no logs": "id,lat,lon\n",
    "is not UTF-8 text": b"PK\3\4\0\0",
    "index.csv:3: '\ufffdber' is not UTF-8": table().encode("cp1252"),
    "no column 'longitude', only 'id', 'lat', 'x'; say which to use with --column lon=": (
        "Title\nid,lat,x\na,1,2\n"
    ),
    "both the columns 'latitude' and 'lat'": "id,lat,latitude,lon\na,1,2,3\n",
    "index.csv:2: this row has 5 cells": "id,lat,lon\na,48,1,11,5\n",
    "index.csv:2: a quote is not closed": 'id,lat,lon\n"a,1,2\nb,1,2\n',
    "index.csv:3: lon '' is not a number": "id,lat,lon\na,1,2\na,1",
    "lat '48°08' is not a number": "id,lat,lon\na,48°08,11\n",
    "latitude and longitude are swapped": "id,lat,lon\na,-122.4,37.8\n",
    "check that the decimal mark was kept": "id;lat;lon\na;48.137.154;11.576.124\n",
    "index.csv:3: 'a' jumps to latitude 0, longitude 0": "id,lat,lon\na,48,11\na,0,0\n",
    "opposite point of the Earth": "id,lat,lon\na,10,10\na,-10,-170\n",
    "'Total' has no position": "id,lat,lon\na,1,2\nTotal,,\n",
    "index.csv:2: the log's id is empty": "id,lat,lon\n,1,2\n",
    "'1,23E+11' has been rounded": "id;lat;lon\n1,23E+11;1;2\n",
    "'A1' and 'a1' may be one log": "id,lat,lon\na1,1,2\nA1,1,3\n",
    "control character": 'id,lat,lon\n"a\nb",1,2\n',
    "time 'noon' is not a time": timed("1", "noon", "3"),
    "may be before or after": timed("1/2/2024 9:00", "1/2/2024 9:01", "2/1/2024 9:00"),
    "may pass midnight": timed("23:59:58", "23:59:59", "00:00:00"),
    "index.csv:2: '1,500' may have decimals or thousands": timed("1,500", "1,600", "1,700"),
    "index.csv:2: not a JSON object": '{"id": 1, "lat": 1, "lon": 2}\n{"id": 2, "la',
    "(it is a list)": '[{"id": 1, "lat": 1, "lon": 2}]',
    "'lat' holds a list": '{"id": 1, "lat": [1], "lon": [2]}',
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_table_is_refused_with_its_cause(split, cause):
    assert cause in split.refuses(FAULTS[cause], "--distance", "100m")


def test_a_title_is_not_taken_for_the_only_column(split):
    assert "if that is a title" in split.refuses("Log\nid;site\na;x\n", "--by-id")


def test_a_fault_in_a_log_that_is_not_selected_does_no_harm(split):
    text = "id,lat,lon\na,1,2\nb,999,2\n"
    assert split(text, "--distance", "1m", "--where", "id != b").keys() == {"a"}


FLEET = """id;Weather;Top speed;date;night
1;Rain;9,5;2024-01-30;TRUE
01;snow;10;31.01.2024 18:00;FALSE
2;sun;1.200,5;2024-02-01;FALSE
3;sun;;;FALSE
3;rain;2;2024-02-02;FALSE
"""


@pytest.mark.parametrize(
    "conditions, selected",
    [
        (["weather = rain"], "1 3"),
        (["WEATHER=='snow'|fog"], "01"),
        (["weather != rain|snow"], "2 3"),
        (["top_speed >= 9.5"], "1 01 2"),
        (["top speed < 10"], "1 3"),
        (["top speed = 10.0"], "01"),
        (["top speed ="], "3"),
        (["date <= 2024-01-31"], "1 01"),
        (["date > 2024-01-31 12:00", "weather = sun"], "2"),
        (["night = true"], "1"),
        (["id = 1"], "1"),
    ],
)
def test_a_log_is_selected_if_one_row_passes_every_condition(split, conditions, selected):
    flags = [word for condition in conditions for word in ("--where", condition)]
    assert split(FLEET, "--by-id", *flags).keys() == set(selected.split())


def test_a_selected_log_counts_with_its_whole_track(split):
    text = "id,lat,lon,rain\na,1,1,yes\na,2,2,no\nb,2,2,yes\n"
    assert split.tied_to("a", text, "--distance", "1m", "--where", "rain=yes") == {"a", "b"}


def test_a_filter_that_cannot_be_decided_is_refused(split):
    for text, condition, cause in [
        (FLEET, "weather = hail", "no log in index.csv passes"),
        (FLEET, "wind > 3", "no column 'wind'"),
        (FLEET, "weather > 3", "index.csv:2: weather 'Rain' cannot be compared with 3"),
        ("id,day\na,01/02/2024\n", "day = 2024-02-01", "write it as YYYY-MM-DD"),
        ("id;km\na;1.200\n", "km > 1", "--decimal point or --decimal comma"),
    ]:
        assert cause in split.refuses(text, "--by-id", "--where", condition)


def test_the_decimal_mark_can_be_given(split):
    text, flags = "id;km\na;1.200\nb;5\n", ("--by-id", "--where", "km > 2", "--decimal")
    assert split(text, *flags, "comma").keys() == {"a", "b"}
    assert split(text, *flags, "point").keys() == {"b"}


def test_ids_in_json_may_be_numbers(split):
    assert split('{"id": "NaN"}', "--by-id").keys() == {"NaN"}
    assert split('{"id": 7}\n{"id": 8.0}\n{"id": "07"}\n', "--by-id").keys() == {"7", "8", "07"}


@pytest.mark.parametrize(
    "ids",
    [
        "007\nc\n",
        '\ufeff# May\r\n "007" \r\n\r\nc\r\nc',
        "Chosen;\nLog ID;why\n007;rain\n;\nc;\n",
        "007\r\nc\r\n".encode("utf-16"),
        '{"log_id": "007"}\n{"log_id": "c"}\n',
    ],
)
def test_a_list_of_ids_selects_from_the_index(split, tmp_path, ids):
    write_tree(tmp_path, {"ids": ids})
    assert split(table(), "--distance", "1m", "--ids", "ids").keys() == {"007", "c"}


@pytest.mark.parametrize(
    "ids, cause",
    [
        ("7\n", "lists '7', which is not in index.csv; it has '007', but"),
        ("007,c\n", "ids:1: '007,c' may be several cells"),
        ("\n", "ids has no logs"),
    ],
)
def test_a_faulty_list_of_ids_is_refused(split, tmp_path, ids, cause):
    write_tree(tmp_path, {"ids": ids})
    assert cause in split.refuses(table(), "--by-id", "--ids", "ids")
