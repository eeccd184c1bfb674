import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.errors import FoldwiseError, InvalidRequestError, LimitError
from foldwise.settings import Limits
from tests.tables.helpers import cells, read

PLAIN = "city,price,n\nSão Paulo,1200.5,1\nLyon,-3.25,2\nNA,7,4\n"


EXPECTED = {"city": ["São Paulo", "Lyon", "NA"], "price": [1200.5, -3.25, 7], "n": [1, 2, 4]}


SEMICOLONS = PLAIN.replace(",", ";")


SAVED = {
    "crlf": (PLAIN.replace("\n", "\r\n"), {}),
    "cr": (PLAIN.replace("\n", "\r"), {}),
    "no last line end": (PLAIN.strip(), {}),
    "bom": (PLAIN.encode("utf-8-sig"), {"encoding": "utf-8"}),
    "utf-16": (PLAIN.encode("utf-16"), {"encoding": "utf-16"}),
    "cp1252": (PLAIN.encode("cp1252"), {"encoding": "cp1252"}),
    "typographic minus": (PLAIN.replace("-", "\N{MINUS SIGN}"), {"encoding": "utf-8"}),
    "gzip": (gzip.compress(PLAIN.encode()), {"compression": "gzip"}),
    "tabs": (PLAIN.replace(",", "\t"), {"delimiter": "tab"}),
    "bars": (PLAIN.replace(",", " | "), {"delimiter": "|"}),
    "decimal commas": (SEMICOLONS.replace(".", ",").replace("1200", "1.200"), {"decimal": ","}),
    "thousands": (PLAIN.replace("1200.5", '"1,200.5"'), {"decimal": "."}),
    "padded quotes": (PLAIN.replace("1200.5", ' "1,200.5"'), {}),
    "aligned": (PLAIN.replace(",", "   "), {"delimiter": "aligned"}),
    "spaces": (PLAIN.replace("São Paulo", '"São Paulo"').replace(",", " "), {"delimiter": "whitespace"}),
    "separator hint": ("sep=;\n" + SEMICOLONS, {"skipped_lines": 1}),
    "title": ("Sales, 2024\n\n" + PLAIN, {"skipped_lines": 2}),
    "padded title": ("Sales,,\n,,\n" + PLAIN, {"skipped_lines": 2}),
    "comments": ("# from the shop\n# by Ann\n" + PLAIN, {"skipped_lines": 2}),
    "blank rows": (PLAIN.replace("1\n", "1\n\n,,\n") + "\n", {"skipped_lines": 3}),
    "row of spaces": (PLAIN.replace("1\n", "1\n  \n"), {"skipped_lines": 1}),
    "blank columns": ("".join(f",{line},,\n" for line in PLAIN.splitlines()), {}),
    "separator after data rows": (PLAIN.replace("\n", ",\n").replace("n,\n", "n\n"), {}),
    "separator after the header": (PLAIN.replace("n\n", "n,\n"), {}),
    "totals": (PLAIN + "Total,1204.25,7\n", {"skipped_lines": 1}),
}


@pytest.mark.parametrize(("content", "decided"), SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(content, decided):
    table, profile = read(content)
    assert cells(table) == EXPECTED
    expected = {"header": True, "skipped_lines": 0, **decided}
    assert profile.read_as.model_dump(include=set(expected)) == expected


def test_each_decision_has_an_override():
    assert cells(read("a,b\nc,d\n", header=False)[0])["column_1"] == ["a", "c"]
    assert cells(read("7,3\n1,2\n", header=True)[0]) == {"7": [1], "3": [2]}
    assert cells(read("a§b\n1§2\n", delimiter="§")[0]) == {"a": [1], "b": [2]}
    assert cells(read("a\nщи\n".encode("cp1251"), encoding="Windows-1251")[0]) == {"a": ["щи"]}
    assert cells(read(PLAIN.encode("utf-16-le"), encoding="UTF-16LE")[0]) == EXPECTED


@pytest.mark.parametrize("text", ["é", "€ ½ ™ © ®", "表", "😀😀😀", "дом", "Ã"])
def test_valid_utf8_is_never_read_as_something_else(text):
    assert cells(read(f"a,b\n{text},1\n")[0])["a"] == [text]


def test_an_accent_far_into_a_file_decides_its_encoding():
    table, _ = read(("a,b\n" + "x,1\n" * 50_000 + "é,2\n").encode("cp1252"))
    assert table.columns[0].levels.to_pylist() == ["x", "é"]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("a,b\n1,2\n\n3\n", {}, "Line 4 has 1 cells, but line 1 has 2"),
        ("a,b\n" + "1,2\n" * 500 + "x,2,\n", {}, "Line 502 has 3 cells.*'x . 2'"),
        ("a,b\n1,2,3\n4,5,6\n", {}, "Line 2 has 3 cells.*`header_row`"),
        ("a,b,c\n1,2\n4,5\n", {}, "Line 2 has 2 cells"),
        ('a,b\n1,"secret\n2,x\n', {}, "quote.*line 2"),
        ("a,b\n" + "1,x\n" * 500 + '1,"secret\n2,x\n3,"y\n4,z\n', {}, "quote.*line 502"),
        ('"a,b\n1,2\n', {}, "quote.*line 1"),
        ("y,x,y \n1,2,3\n", {}, "Columns 1 and 3 are both named 'y'"),
        ("a,b\n1,2\na,b\n3,4\n", {}, "Line 3 repeats the header"),
        ("a,b\n", {}, "no data rows"),
        ("", {}, "no data rows"),
        ("<!DOCTYPE html>\n<p>Sign in</p>\n", {}, "not a table"),
        (bytes(range(256)), {}, "not a table"),
        (PLAIN.replace("ã", "a").encode("utf-16-le"), {}, "`encoding`"),
        (gzip.compress(PLAIN.encode())[:-9], {}, "cut short"),
        (PLAIN.encode("cp1252"), {"encoding": "utf-8"}, "not text in the encoding"),
        (PLAIN, {"encoding": "rot13"}, "not text in the encoding"),
        ('a\tb\n"5 disk\t1\nx\t2\n', {}, "line 2.*`quote`"),
        ("a,b\n1,2\n", {"quote": ",", "delimiter": ","}, "are the same"),
        ("名前,値\nあ、,1\n".encode("shift_jis"), {}, "cp1252, which are assumed.*`encoding`"),
        (PLAIN, {"delimiter": "::"}, "`delimiter` must be"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place(content, options, words):
    with pytest.raises(InvalidRequestError, match=words) as refusal:
        read(content, **options)
    assert "secret" not in refusal.value.detail


@pytest.mark.parametrize(
    "limit", [{"max_rows": 2}, {"max_columns": 2}, {"max_cells": 8}, {"max_upload_bytes": 40}]
)
@pytest.mark.parametrize("content", [PLAIN, PLAIN + " \n"])
def test_limits_hold_in_both_readers(content, limit):
    with pytest.raises(LimitError, match=next(iter(limit)).upper()):
        read(gzip.compress(content.encode()), Limits(**limit))


WORDS = st.text('ab ,;|\t"\n\ré#', max_size=6).map(lambda middle: f"x{middle}y")


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=5), st.sampled_from(",;\t|"), st.booleans())
def test_what_a_csv_writer_writes_comes_back(rows, delimiter, irregular):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [("n", "p", "q"), *((n, *row) for n, row in enumerate(rows))]
    )
    table, profile = read(text.getvalue() + " \n" * irregular)
    assert list(zip(cells(table)["p"], cells(table)["q"], strict=True)) == rows
    assert profile.read_as.skipped_lines == irregular


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.text('a1 0,;.-/\t"\n\r#[]{}:é', max_size=40))
def test_any_text_is_read_or_refused_cleanly(text):
    try:
        table, profile = read(text)
    except FoldwiseError as refusal:
        assert refusal.status == 422
    else:
        assert {len(each.values) for each in table.columns} == {profile.n_rows}


@pytest.mark.parametrize("end", ["", " \n"], ids=["fast", "row by row"])
def test_another_quote_or_none(end):
    assert cells(read(f'a\tb\n"5 disk\t1\nx"\t2\n{end}', quote="none")[0])["a"] == ['"5 disk', 'x"']
    assert cells(read(f"a,b\n'x, ''y''z',1\n\"z,2\n{end}", quote="'")[0])["a"] == ["x, 'y'z", '"z']


@pytest.mark.parametrize("above", ["", "Title\n\n"])
@pytest.mark.parametrize("between", ["", "\n", ",\n", '1,"two\nlines"\n'])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_stray_cell_is_named_by_its_text_and_line(above, between, end):
    text = f"{above}x,c\n1,a\n{between}2,a\n3,b\noops,b\n4,a\n"
    line = text.splitlines().index("oops,b") + 1
    assert f"line {line} ('oops')" in read(text.replace("\n", end))[1].columns[0].warning
