"""Tables as people save them."""

import io
from pathlib import Path

import pandas as pd
import pytest

import conjcheck as cc
from conjcheck.validation.inputs.tables.decoding import decode

CLEAN = "site,größe,n\nKöln,1.5,3\nBonn,2.25,0\nKöln,-4,1\n"
NORMAL = ("--model", "normal-normal", "--prior", "reference", "--known", "noise_sd=1")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def saved_by(method, **options):
    buffer = io.BytesIO()
    getattr(pd.read_csv(io.StringIO(CLEAN)), method)(buffer, index=False, **options)
    return buffer.getvalue()


VARIANTS = {
    "tabs": CLEAN.replace(",", "\t").encode(),
    "semicolons and decimal commas": EUROPEAN.encode(),
    "separator hint": f"sep=;\n{EUROPEAN}".encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "title": f"Sizes, by site; 2026\n\n{CLEAN}".encode(),
    "Markdown fence": f"```csv\n{CLEAN}```\n".encode(),
    "blank rows": CLEAN.replace("\nBonn", "\n\n,,\n  \nBonn").encode() + b"\n\n",
    "spaces and capitals": CLEAN.replace("site,größe", " SITE , Größe ").replace("Bonn,", " Bonn , ").encode(),
    "trailing separators": CLEAN.replace("3\n", "3,\n").encode(),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("2.25", '"2,25"').replace("-", "−").encode(),
    "xlsx": saved_by("to_excel", startrow=2, startcol=1),
    "Parquet": saved_by("to_parquet"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_result(cases_from, variant):
    Path("table").write_bytes(VARIANTS[variant])
    flags = (*NORMAL, "--y", "größe", "--by", "site")
    cases = cases_from("exact", "table", *flags)
    found = [(case["group"], case["n"], case["left_out"], case["exact"]["posterior"]["mean"]) for case in cases]
    assert found == [("Bonn", 1, 0, 2.25), ("Köln", 2, 0, -1.25)]
    clean = cases_from("exact", "-", *flags, stdin=CLEAN.encode())
    aside = {"notes": None, "table_notes": None, "fingerprint": None}
    assert [case | aside for case in cases] == [case | aside for case in clean]


@pytest.mark.parametrize(
    ("text", "mean"), [("y\n1,5\n2,5\n", 2), ('y,z\n"1,234.5",1\n0.5,1\n', 617.5), ("y;z\n1.234,5;1\n0,5;1\n", 617.5)]
)
def test_the_column_decides_its_decimal_mark(cases_from, text, mean):
    assert cases_from("exact", "-", *NORMAL, "--y", "y", stdin=text)[0]["exact"]["posterior"]["mean"] == mean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,z\n1,1\n\nabc,2\n", "row 2 (line 4), column 'y': 'abc' is not a number"),
        ("y,z\n1,1\ninf,2\n", "row 2 (line 3), column 'y'"),
        ("y,z\nTRUE,1\nFALSE,2\n", "'TRUE' is not a number"),
        ('y,z\n"1,234",1\n', "give --decimal"),
        ("y;z\n1.234;1\n", "give --decimal"),
        ("y;z\n1.5;1\n2,5;1\n", "another decimal mark"),
        ("y,z\n1,5,2\n", "line 2 has more cells"),
        ("y,z\n1,2\n1,5,2,5\n", "line 3 has more cells"),
        ("z,y\na,1\nb,2\nTotal,3\n", "line 4 looks like a row of totals"),
        ("y,y\n1,2\n", "2 columns are named 'y'"),
        ("yy,z\n1,2\n", "Did you mean 'yy'?"),
        ("y,z\n,1\nNA,2\n", "no row has a value"),
        ("", "empty"),
        ("PK\x03\x04broken", "not a readable xlsx"),
    ],
)
def test_bad_tables_name_the_cause(cli, text, message):
    Path("t.csv").write_text(text)
    error = cli("exact", "t.csv", *NORMAL, "--y", "y", status=2).stderr
    assert "t.csv" in error and message in error


@pytest.mark.parametrize(("mark", "mean"), [(".", 1.234), (",", 1234)])
def test_decimal_option_settles_an_ambiguous_file(cases_from, mark, mean):
    (case,) = cases_from("exact", "-", *NORMAL, "--y", "y", "--decimal", mark, stdin="y;z\n1.234;1\n")
    assert case["exact"]["posterior"]["mean"] == mean


@pytest.mark.parametrize("text", ["y,z\n2,1\n,1\nNA,1\n4,1\n", "y\n2\nNaN\n\nn/a\n4\n"])
def test_missing_values_are_counted(cli, text):
    assert "2 rows with a missing value left out" in cli("exact", "-", *NORMAL, "--y", "y", stdin=text).stdout
    assert "2 rows with a missing value left out" in Path("conjcheck-report/report.html").read_text()
    assert cc.load("conjcheck-report").posterior.mean == 3


def test_short_utf8_is_not_taken_for_another_encoding(cases_from):
    (case,) = cases_from("exact", "-", *NORMAL, "--y", "y", "--by", "g", stdin="g,y\n纠溃悲乘,1\n")
    assert case["group"] == "纠溃悲乘"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["µg", "°C", "ü", "×", "½²", "™§", "“ß”", "€±"])
@pytest.mark.parametrize("opening", ["", "# coding: latin-1\n"])
def test_short_files_decode_to_what_was_written(encoding, label, opening):
    text = f'{opening}"{label}",y\n{label},1\n'
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    "content", [b"y\n\x81\n", CLEAN.encode("utf-16-le"), CLEAN.encode("utf-16")[:-1], CLEAN.encode("utf-32")]
)
def test_undecodable_bytes_ask_for_the_encoding(cli, content):
    Path("t.csv").write_bytes(content)
    assert "name its encoding with --encoding" in cli("exact", "t.csv", *NORMAL, "--y", "y", status=2).stderr


def test_binary_words_and_success(cli, cases_from):
    flags = ("exact", "-", "--model", "beta-bernoulli", "--prior", "alpha=1, beta=1", "--y", "y")
    for text, more in (
        ("y\nYes\nno\nTRUE\n", ()),
        ("y\n1\n0\n1.0\n", ()),
        ("y\ngirl\nboy\nGirl\n", ("--success", "girl")),
    ):
        assert cases_from(*flags, *more, stdin=text)[0]["exact"]["posterior"] == {"alpha": 3, "beta": 2}
    assert "success" in cli(*flags, stdin="y\ngirl\nboy\n", status=2).stderr
    assert "Did you mean 'girl'" in cli(*flags, "--success", "gril", stdin="y\ngirl\nboy\n", status=2).stderr


def test_groups_share_their_labels_and_count_their_own_gaps():
    table = pd.DataFrame({"g": ["x", "x", "z", "z", None], "y": ["a", "b", "c", None, "a"]})
    result = cc.check_prior(cc.DirichletCategorical(alpha=1), table, y="Y", by="g")
    assert [(case["exact"]["posterior"]["alpha"], case["left_out"]) for case in result.cases] == [
        ([2, 2, 1], 0),
        ([1, 1, 2], 1),
    ]
    assert result["x"].cases[0]["notes"] == ["1 row with no group left out."]
