"""Every line is used, named in a note, or the subject of a message. In these tables, / separates lines."""

import io
import re
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import conjcheck as cc
from conjcheck.arguments import analysis_options
from conjcheck.validation.inputs.closed_form.updates import updates_of
from conjcheck.validation.inputs.tables import delimited
from conjcheck.validation.inputs.tables.frames import read_frame
from conjcheck.validation.options import Reading

GP, BB = cc.GammaPoisson(shape=1, rate=1), cc.BetaBernoulli(alpha=1, beta=1)
NORMAL, LABELS = cc.NormalNormal(mean=0, sd=1, noise_sd=1), cc.DirichletCategorical(alpha=1)
LINE = cc.LinearRegression.reference()
SITES = "site,y / a,1 / b,2 / c,3"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(table):
    Path("t").write_bytes(table if isinstance(table, bytes) else (table.replace(" / ", "\n") + "\n").encode())
    return "t"


def cases(table, prior=GP, **options):
    return updates_of(prior, saved(table), analysis_options({"y": "y"} | options))


def read(table, prior=GP, **options):
    (case,) = cases(table, prior, **options)
    return list(case.rows.y), " ".join(case.table_notes)


def workbook(rows, *merged):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("table", "y", "note"),
    [
        (f"Y /  / {SITES}", [1, 2, 3], "line 1 (title, 'Y'); line 2 (blank)"),
        (f"y, / {SITES}", [1, 2, 3], "line 1 (title"),
        (f"Counts, y, 2026 / {SITES.replace(',', ';')}", [1, 2, 3], "line 1 (title"),
        (f"Variable,y /  / {SITES}", [1, 2, 3], "line 1 (title"),
        (f"{SITES} / Total,6 / Source: survey", [1, 2, 3], "line 5 (totals; --keep-totals reads them as data); line 6"),
        (f"{SITES} / Total (n=3),6", [1, 2, 3], "line 5 (totals"),
        ("site,y / TOTAL:,6 / a,1 / b,2 / c,3", [1, 2, 3], "line 2 (totals"),
        (f"{SITES} / Subtotal,6 / d,4 / e,5 / Subtotal,9 / Total,15", [1, 2, 3, 4, 5], "lines 5, 8–9 (totals"),
        ('site;y / a;1 000 / b;2 / c;3 / Summe;"1 005"', [1000, 2, 3], "line 5 (totals"),
        (f"{SITES} / total,5", [1, 2, 3, 5], "Line 5 says 'total' but is no sum"),
        ("id,knee,y / 1,half,4 / 2,half,5 / 3,total,2", [4, 5, 2], "Line 4 says"),
        ("knee,y / total,1 / half,1 / half,1 / total,2 / half,4 / total,0", [1, 1, 1, 2, 4, 0], ""),
        ("site,y / a,1 / b,2 / All Saints,9 / Democratic Republic of Congo,4", [1, 2, 9, 4], ""),
        (f"{SITES} /  / Note: wet, cold, and dark / Checked", [1, 2, 3], "lines 6–7 (footer, 'Note: wet')"),
        ("y,site / 1,a / 2,b / Collected by the field team", [1, 2], "line 4 (footer"),
        ("y / 1 / 2 / (2 rows)", [1, 2], "line 4 (footer"),
        ("y,site / 1,a / 2", [1, 2], ""),
        (f"{SITES} / d,NA / e,", [1, 2, 3], "A value is missing in lines 5–6."),
        ('site,y / "a / b",1 / c, / d,3', [1, 3], "above in line 3. A value is missing in line 4."),
    ],
)
@pytest.mark.parametrize("chunk", [2, 1000])
def test_lines_that_are_not_data_are_named(monkeypatch, table, y, note, chunk):
    monkeypatch.setattr(delimited, "CHUNK_ROWS", chunk)
    found, notes = read(table)
    assert found == y and note in notes and bool(note) == bool(notes)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (f"{SITES} / All,6", "line 5 looks like a row of totals ('All')"),
        (f"{SITES} / Total,6 / Mean,2", "looks like a row of totals"),
        (f"{SITES} / Median,2", "line 5 looks like"),
        (f"{SITES} / ,6", "line 5 looks like"),
        (f"{SITES} / d,4 / e,7 / Yhteensä,17", "line 7 looks like"),
        (f"{SITES} / North total,6 / d,4 / e,4 / South total,8", "line 5 looks like"),
        ("site,n,y / a,10,1 / b,20,2 / c,40,3 / Total,70,2", "line 5 looks like"),
        (f"{SITES} / Source: Smith, 2020", "line 5 ('Source: Smith') could be a footer or a row"),
        (f"{SITES} / site,y / d,4", "line 5 repeats the header"),
        ("y / 1 / 2 / less than 5", "(line 4), column 'y': 'less than 5' is not a number"),
        ("y / 1 / 10⁵", "'10⁵' is not a number"),
        ('site,y / a,1 / "b,2 / c,3', "line 3 opens a quote"),
        ('site,y / "a / b",1 / c,x', "(line 4)"),
        (workbook([["y"], [1], ["#DIV/0!"]]), "(line 3), column 'y': '#DIV/0!' is not a number"),
        (workbook([["g", "y"], ["a", 1], ["b"], ["c", 2]], "B2:B3"), "B2:B3 are merged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "xlsx",
)
def test_what_is_ambiguous_stops_at_its_line(table, message):
    with pytest.raises(cc.InputError, match=re.escape(message)):
        read(table)


def test_rounded_totals_and_totals_in_a_dataframe():
    assert read("site,y / a,1.33 / b,2.33 / c,3.33 / Total,7.00", NORMAL)[0] == [1.33, 2.33, 3.33]
    frame = pd.DataFrame({"y": [1, 2, 4, 7]}, index=["a", "b", "c", "Total"])
    assert cc.check_prior(GP, frame, y="y").posterior.shape == 8
    assert read(frame.to_parquet()) == ([1, 2, 4], "Not data: row 4 (totals; --keep-totals reads them as data).")


def test_keep_totals(cases_from):
    flags = ("--model", "gamma-poisson", "--prior", "shape=1, rate=1", "--y", "y", "--keep-totals")
    (case,) = cases_from("exact", saved(f"{SITES} / Total,6"), *flags)
    assert case["exact"]["posterior"] == {"shape": 13, "rate": 5}


def test_a_row_is_never_the_header():
    arms = ",treatment / P1,control / P2,control / P3,treatment / P4,control / P5,control"
    for table in (arms, arms.replace("P1,control / P2,control / P3,treatment", "P1,treatment / P2,control / P3,x")):
        assert sorted(read(table, BB, y="treatment", success="treatment")[0]) == [0, 0, 0, 0, 1]
    assert read(",1,2,3 / Ann,4,0,2 / Bob,1,2,3 / Cy,5,5,5", y="1")[0] == [4, 1, 5]
    assert read(",1,2,3 / Ann,0,1,2 / Bob,1,2,3", y="1")[0] == [0, 1]
    for table, name in ((arms, "control"), ("id,arm / 1,x / 2,control / 3,x", "control"), (SITES, "2")):
        with pytest.raises(cc.InputError, match="unknown column"):
            read(table, LABELS, y=name)
    with pytest.raises(cc.InputError, match="line 1 or line 2 could be the header"):
        read("arm, / arm,site / a,b", LABELS, y="arm")


@pytest.mark.parametrize(
    ("table", "success", "y", "note"),
    [
        ("y / Y / Y / Y", "yes", [1, 1, 1], ""),
        ("y / Yes / N / TRUE / 0", "yes", [1, 0, 1, 0], "successes: 'TRUE' (1), 'Yes' (1)."),
        ("y / N / F / N", "N", [1, 0, 1], "failures: 'F' (1)."),
        ("y / cured / . / ? / ?", "cured", [1, 0, 0, 0], "Counted as failures: '?' (2), '.' (1)."),
        ("y / cured / died / Source: trial", "cured", [1, 0], "line 4 (footer"),
        ("y / cured. / Cured / died", "cured", [1, 1, 0], "failures: 'died' (1)."),
        ("g,y,age / a,cured,30 / b,died,41 / c,died,9 / Total,,80", "cured", [1, 0, 0], "line 5 (totals"),
        ("y / 1.0 / 2.0 / 2.0", "2", [0, 1, 1], "failures: '1.0' (1)."),
    ],
)
def test_successes(table, success, y, note):
    found, notes = read(table, BB, success=success)
    assert found == y and note in notes


def test_prose_under_labels_and_errors_among_them():
    with pytest.raises(cc.InputError, match=r"line 4 .* could be a footer"):
        read("y / cured / died / Collected by the team", BB, success="cured")
    with pytest.raises(cc.InputError, match=r"line 3.*spreadsheet's error"):
        read(workbook([["y"], ["cured"], ["#REF!"], ["died"]]), BB, success="cured")


def test_labels_that_look_alike():
    assert "labels: 'YES', 'Yes', 'yes'." in read("y / Yes / yes / YES / no", LABELS)[1]
    found = cases(f"g,y / Köln,1 / {unicodedata.normalize('NFD', 'Köln')},2 / köln,1 / Confidential", by="g")
    assert [(case.group, len(case.rows)) for case in found] == [("Köln", 2), ("köln", 1)]
    assert "line 5 (footer" in found[0].table_notes[0] and "'Köln', 'köln'" in found[0].table_notes[1]


def test_a_merged_label_belongs_to_each_row():
    found = cases(workbook([["g", "y"], ["a", 1], [None, 2], ["b", 5]], "A2:A3"), by="g")
    assert [list(case.rows.y) for case in found] == [[1, 2], [5]]


def test_a_decimal_comma_elsewhere_puts_a_point_in_doubt():
    for table in ("x\ty / 0,5\t1.234", 'x,y / "0,5",1.234', "x;y / 0.5;1,234"):
        with pytest.raises(cc.InputError, match="give --decimal"):
            read(table, LINE, x="x")


def test_numbers_are_rounded_correctly():
    values = np.random.default_rng(0).normal(size=300).tolist()
    for last in ("", " / NA"):
        assert read(" / ".join(["y", *map(repr, values)]) + last, NORMAL)[0] == values


def test_a_stated_encoding_goes_to_the_decoder():
    for written, stated in (("utf-8-sig", "utf-8-sig"), ("utf-8-sig", "UTF8"), ("shift_jis", "sjis")):
        assert cases('"g",y\n東京,1\n'.encode(written), by="g", encoding=stated)[0].group == "東京"
    for stated, message in (("klingon", "unknown encoding"), ("hex", "unknown encoding"), ("ascii", "not text in")):
        with pytest.raises(cc.InputError, match=message):
            read("é,y / 1,1", encoding=stated)


def test_every_column_as_a_frame():
    table = "Plants, 2026 /  / ;plot;height;n / 0;a;1,5;3 / 1;b;;4 / 2;a;2;6 / ;Total;3,5;13 / Source: field notes"
    frame, notes = read_frame(saved(table), Reading())
    expected = {"column 1": [0, 1, 2], "plot": ["a", "b", "a"], "height": [1.5, np.nan, 2], "n": [3, 4, 6]}
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))
    assert re.findall(r"line (\d)", " ".join(notes)) == list("12785")
    assert "'y' is read as text, since line 3 has '?'." in read_frame(saved("y / 1 / ? / 3"), Reading())[1]
    assert read_frame(saved("g,y / a, / b,2 / c,3"), Reading())[0].shape == (3, 2)
    for table, message in (("1,2 / 3,4", "add a header"), (f"Survey, 2020 / {SITES}", "above the header")):
        with pytest.raises(cc.InputError, match=message):
            read_frame(saved(table), Reading())


def dressed(rng):
    """A table with its clean form, as pandas or openpyxl would save it."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    n = int(rng.integers(3, 12))
    count, arm = pick(("deaths", "arm"), ("1", "treatment"), ("2020", "Control"), ("total", "group"))
    clean = pd.DataFrame(
        {count: rng.poisson(pick(1, 4, 900), n), arm: rng.permutation(np.resize(["treatment", "control"], n))}
    )
    clean = clean.assign(weight=rng.normal(5, 2, n).round(2))[
        list(rng.permutation([count, arm, *pick([], ["weight"])]))
    ]
    table, index = clean.astype(object), pick(None, "numbers", "names")
    table.index = [f"P{i}" for i in range(n)] if index == "names" else table.index
    for label, summary in pick(
        [], [], [], [("Total", "sum")], pick([("All", "sum")], [("Sum", "sum"), ("Mean", "mean")])
    ):
        row = pd.DataFrame([clean.drop(columns=arm).agg(summary).round(2)], [label]).astype(object)
        row[arm] = None if index else label
        table = pd.concat(pick([table, row], [table, row], [row, table]))[clean.columns]
    above = pick([], [], ["Survey"], ["Survey, spring; by site", ""], [count], [arm, ""], ["Table 1", "Counts", ""])
    below = pick(
        [], [], ["Source: survey"], ["", "Note: wet, cold"], ["", "Collected by the field team", "* estimated"]
    )
    buffer = io.BytesIO()
    if pick("text", "text", "xlsx") == "xlsx":
        with pd.ExcelWriter(buffer) as writer:
            left = pick(0, 1)
            table.to_excel(writer, index=bool(index), startrow=len(above), startcol=left)
            for row, text in (*enumerate(above, 1), *enumerate(below, len(above) + len(table) + 2)):
                writer.book.active.cell(row, left + 1, text or None)
        return clean, count, arm, buffer.getvalue()
    separator = pick(",", ";", "\t")
    padding = separator * (table.shape[1] + bool(index) - 1) * pick(0, 1)
    body = table.to_csv(sep=separator, index=bool(index)).splitlines()
    lines = [*(line + padding for line in above), *body, *(line + padding for line in below)]
    return clean, count, arm, pick("\n", "\r\n").join(lines).encode(pick("utf-8", "utf-8-sig", "utf-16"))


def test_a_dressed_table_gives_the_clean_result_or_a_message():
    rng, tries, messages = np.random.default_rng(0), 50, []
    for _ in range(tries):
        clean, count, arm, content = dressed(rng)
        try:
            assert read(content, y=count)[0] == list(clean[count]), content
        except cc.InputError as error:
            messages.append(str(error))
        try:
            (case,) = cases(content, LABELS, y=arm)
            assert [case.prior.labels[int(code)] for code in case.rows.y] == list(clean[arm]), clean
        except cc.InputError as error:
            messages.append(str(error))
        try:
            assert read_frame("t", Reading())[0][list(clean)].values.tolist() == clean.values.tolist(), content
        except cc.InputError as error:
            messages.append(str(error))
    assert all("line " in message for message in messages)
    # One table in five has a row of All or Mean, which is meant to stop.
    assert len(messages) < 0.4 * 3 * tries
