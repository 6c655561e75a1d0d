"""The same draws in each tool's layout must come back value for value."""

import csv
import gzip
import json
import pickle
import zipfile
from pathlib import Path

import arviz_base
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray
from scipy import stats

import conjcheck as cc
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.validation.cases.draws.outside import collect
from conjcheck.validation.inputs.draw_files.reading import DrawsInFiles, read_draws
from conjcheck.validation.options import DrawFiles, Drawing

CHAINS, LENGTH = 3, 20
VARIABLES = [
    Variable("rate", Support.BY_ENTRY),
    Variable("p", Support.BY_ENTRY, ("a", "b")),
    Variable("M", Support.BY_ENTRY, ("0", "1"), (("0", "1"),), dims=("row", "column")),
]
RNG = np.random.default_rng(0)
TRUTH = {variable.name: RNG.normal(size=(CHAINS, LENGTH, *variable.shape)).round(6) for variable in VARIABLES}
CHAIN, DRAW = np.indices((CHAINS, LENGTH)).reshape(2, -1) + 1


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wide(vector="p[{}]", matrix="M[{},{}]", **more):
    """In column-major order, as R, Stan and Julia list a matrix."""
    columns = {"rate": TRUTH["rate"]} | {vector.format(i + 1): TRUTH["p"][..., i] for i in range(2)}
    columns |= {matrix.format(i + 1, j + 1): TRUTH["M"][..., i, j] for j in range(2) for i in range(2)}
    return pd.DataFrame(more | {name: values.ravel() for name, values in columns.items()})


def side_by_side(prefix, *forms):
    chains = (table.reset_index(drop=True).add_prefix(prefix.format(i)) for i, table in wide(*forms).groupby(CHAIN))
    return pd.concat(chains, axis=1)


def long(chain="Chain", draw="Iteration", name="Parameter", value="value"):
    return wide(**{draw: DRAW, chain: CHAIN}).melt([draw, chain], var_name=name, value_name=value)


def gathered():
    table = long(".chain", ".iteration", ".variable", ".value")
    parts = table[".variable"].str.extract(r"(\w+)(?:\[(\d),?(\d)?\])?")
    return table.assign(i=parts[1], j=parts[2], **{".variable": parts[0], ".draw": table.index % len(DRAW) + 1})


def read(*paths, var=()):
    return read_draws(DrawFiles(list(paths), var), Drawing(), Path(), VARIABLES, ["M"])


def assert_is_truth(drawn):
    assert drawn.values.keys() == TRUTH.keys()
    for name, values in TRUTH.items():
        np.testing.assert_array_equal(drawn.values[name], values)


TABLES = {
    "posterior": lambda: wide().assign(**{".chain": CHAIN, ".iteration": DRAW, ".draw": np.arange(len(DRAW)) + 1}),
    "coda": lambda: wide(CHAIN=CHAIN, ITER=1000 + 5 * DRAW),
    "data.frame": lambda: wide("p.{}.", "M.{}.{}.", chain=CHAIN),
    "data.frame of NIMBLE": lambda: wide("p.{}.", "M.{}..{}.", chain=CHAIN),
    "CmdStanPy": lambda: wide(chain__=CHAIN, iter__=DRAW, draw__=np.arange(len(DRAW))),
    "Turing": lambda: wide(matrix="M[{}, {}]", iteration=500 + DRAW, chain=CHAIN),
    "end to end": lambda: wide("p.{}", "M.{}.{}", iteration=DRAW),
    "rstan": lambda: side_by_side("chain:{}."),
    "data.frame of rstan": lambda: side_by_side("chain.{}.", "p.{}.", "M.{}.{}."),
    "NIMBLE": lambda: side_by_side("chain{}.", "p.{}.", "M.{}..{}."),
    "draws_array": lambda: side_by_side("{}."),
    "ggmcmc": lambda: long().sample(frac=1, random_state=0).reset_index(drop=True),
    "melted": lambda: long("chains", "iterations", "parameters").replace({"chains": {1: "c:1", 2: "c:2", 3: "c:3"}}),
    "tidybayes": gathered,
}
WRITERS = {
    "write.csv": lambda table: table.to_csv("draws", quoting=2, na_rep="NA"),
    "write.csv2": lambda table: table.to_csv("draws", sep=";", decimal=",", index=False),
    "Parquet": lambda table: table.to_parquet("draws"),
}


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("writer", WRITERS)
def test_tables(layout, writer):
    WRITERS[writer](TABLES[layout]())
    assert_is_truth(drawn := read("draws"))
    assert all(note.startswith("The draws count entries from 1") for note in drawn.notes)


@pytest.mark.parametrize("layout", TABLES)
def test_data_frames(layout):
    assert_is_truth(collect(VARIABLES, TABLES[layout](), {}, Drawing()))


@pytest.mark.parametrize("separator", " \t,;")
@pytest.mark.parametrize("row_names", [True, False])
@pytest.mark.parametrize("table", [wide(matrix="M[{}, {}]", CHAIN=CHAIN), long()], ids=["wide", "long"])
def test_rs_write_table(table, row_names, separator):
    table = table.rename(index=lambda row: str(row + 1))
    table.to_csv("draws.txt", sep=separator, index=row_names, index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    assert_is_truth(read("draws.txt"))


def test_parquet_with_an_index_and_whole_vectors():
    cells = {name: values.reshape(-1, *values.shape[2:]).tolist() for name, values in TRUTH.items()}
    pd.DataFrame(cells | {"chain": CHAIN, "draw": DRAW}).set_index(["chain", "draw"]).to_parquet("draws")
    assert_is_truth(read("draws"))


def test_npz_by_chain_or_flat():
    np.savez_compressed("draws.npz", **TRUTH, diverging=TRUTH["rate"] > 1)
    assert_is_truth(drawn := read("draws.npz"))
    assert drawn.divergences == (TRUTH["rate"] > 1).sum() > 0
    np.savez("flat.npz", **{name: np.concatenate(values) for name, values in TRUTH.items()})
    np.testing.assert_array_equal(read("flat.npz").values["M"], TRUTH["M"].reshape(1, -1, 2, 2))


def write_coda(index, chain):
    names = list(wide())
    Path(index).write_text("".join(f"{name} {i * LENGTH + 1} {(i + 1) * LENGTH}\n" for i, name in enumerate(names)))
    for i, table in wide().groupby(CHAIN):
        lines = (f"{1001 + row}  {value}\n" for name in names for row, value in enumerate(table[name]))
        Path(chain.format(i)).write_text("".join(lines))
    return [chain.format(i + 1) for i in range(CHAINS)]


@pytest.mark.parametrize("names", [("CODAindex.txt", "CODAchain{}.txt"), ("codaIndex.txt", "coda{}.txt")])
def test_coda(names):
    index, chains = names[0], write_coda(*names)
    for given in ([index], chains, [*chains, index]):
        assert_is_truth(read(*given))
        assert set(DrawsInFiles(DrawFiles(given), Drawing(), Path()).paths()) == set(map(Path, [index, *chains]))
    Path(chains[1]).write_text("".join(Path(chains[1]).read_text().splitlines(True)[:-3]))
    with pytest.raises(cc.InputError, match=f"{chains[1]}: the run is unfinished"):
        read(index)
    Path(index).rename("other")
    assert read("other", chains[0]).shape == (1, LENGTH)
    with pytest.raises(cc.InputError, match="give its CODAindex"):
        read(chains[0])


@pytest.mark.parametrize("spelled", [float, bool, lambda flag: str(flag).lower()])
def test_turings_divergences(spelled):
    wide(chain=CHAIN, numerical_error=[spelled(draw < 3) for draw in DRAW]).to_csv("draws", index=False)
    assert read("draws").divergences == 2 * CHAINS


def test_every_column_without_a_variable_is_named():
    more = {"lp__": 1.0, "label": "x", "weight": -1.0, **{f"z[{i}]": 0.0 for i in range(9)}}
    wide(matrix="N[{},{}]", chain=CHAIN, **more).to_csv("draws", index=False)
    (note,) = read("draws").notes[1:]
    assert "lp__, label, weight, z[0] to z[8] (9 columns), N[1,1], N[2,1], N[1,2] and N[2,2]. The draws lack M" in note
    assert_is_truth(drawn := read("draws", var=["M=N"]))
    assert "N[" not in drawn.notes[1]
    assert "extra" in collect(VARIABLES, TRUTH | {"extra": TRUTH["rate"]}, {}, Drawing()).notes[0]


def test_letter_case_of_an_entry():
    wide("P.{}", "m[{},{}]", chain=CHAIN).to_csv("draws", index=False)
    assert_is_truth(read("draws"))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: Path("draws").write_bytes(gzip.compress(b"X\n")), "as_draws_df"),
        (lambda: Path("draws").write_bytes(pickle.dumps(TRUTH)), "np.savez"),
        (lambda: Path("draws").write_bytes(b"HDF5-based Julia Data Format"), "CSV.write"),
        (lambda: np.savez("draws.npz", TRUTH) or Path("draws.npz").rename("draws"), "arrays by name"),
        (lambda: wide().to_excel("draws.xlsx") or Path("draws.xlsx").rename("draws"), "workbook"),
        (lambda: Path("draws").write_bytes(b"PAR1 and no more"), "not a readable Parquet"),
        (lambda: Path("draws").write_text(wide().to_csv(index=False).replace('"', "")), "in quotes"),
        (lambda: long()[:-1].to_csv("draws"), r"M\[2,2\] lacks 1 of the 60 draws"),
        (lambda: pd.concat([long(), long()[:1]]).to_csv("draws"), "row 421 repeats"),
        (lambda: side_by_side("chain:{}.").iloc[:, :-1].to_csv("draws"), "same columns"),
        (lambda: wide().drop(columns="M[2,2]").to_csv("draws"), r"have no variable 'M\[2,2\]'.*--var$"),
        (lambda: wide(**{"M[1,3]": 0.0}).to_csv("draws"), "has only 2 by 2"),
    ],
)
def test_what_cannot_be_read_says_why(write, message):
    write()
    with pytest.raises(cc.InputError, match=message):
        read("draws")


def test_extracted_and_transposed_arrays():
    dims = {"p": ["kind"], "M": ["row", "column"]}
    tree = arviz_base.from_dict({"posterior": TRUTH}, dims=dims, coords={"kind": ["a", "b"]})
    turned = tree["posterior"].to_dataset().transpose("column", "draw", ...).isel(kind=[1, 0])
    for draws in (arviz_base.extract(tree), turned):
        assert_is_truth(collect(VARIABLES, draws, {}, Drawing()))
    some = collect(
        VARIABLES[1:2], arviz_base.extract(tree, var_names="p", num_samples=31, random_seed=0), {}, Drawing()
    )
    assert some.shape == (1, 31) and set(map(tuple, some.values["p"][0])) < set(map(tuple, np.concatenate(TRUTH["p"])))


def test_dimensions_of_other_names_are_told_by_their_labels():
    variable = Variable("M", Support.BY_ENTRY, ("a", "b"), (("u", "v"),))
    turned = xarray.DataArray(
        TRUTH["M"].swapaxes(2, 3), {"y": ["u", "v"], "x": ["a", "b"]}, ["chain", "draw", "y", "x"]
    )
    np.testing.assert_array_equal(collect([variable], {"M": turned}, {}, Drawing()).values["M"], TRUTH["M"])


SITES = Variable("b", Support.BY_ENTRY, ("north", "east", "west"))
BY_SITE = RNG.normal(size=(CHAINS, LENGTH, 3))


def labelled(labels, order=(0, 1, 2)):
    return {"b": xarray.DataArray(BY_SITE[..., order], {"site": labels}, ["chain", "draw", "site"])}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (SITES.labels, ["East", "NORTH", "west "]),
        (("1.0", "2.5", "4.0"), [2.5, 1.0, 4.0]),
        (("2020-01-01", "2020-02-01", "2020-03-01"), pd.to_datetime(["2020-02-01", "2020-01-01", "2020-03-01"])),
        (("a", "A", "b"), ["A", "a", "b"]),
    ],
)
def test_labels_are_matched_however_they_are_spelled(ours, theirs):
    drawn = collect([Variable("b", Support.BY_ENTRY, ours)], labelled(theirs, [1, 0, 2]), {}, Drawing())
    np.testing.assert_array_equal(drawn.values["b"], BY_SITE)
    assert not drawn.notes


@pytest.mark.parametrize("labels", [["N", "E", "W"], ["north", "east", "wets"], [10, 20, 30], [2, 0, 1]])
@pytest.mark.parametrize("form", ["xarray", "b[{}]", "b.{}."])
def test_labels_that_differ_need_a_mapping(labels, form):
    order = [1, 2, 0]
    theirs = [labels[i] for i in order]
    draws = labelled(theirs, order)
    if form != "xarray":
        draws = {form.format(label): BY_SITE[..., i] for i, label in zip(order, theirs, strict=True)}
    if sorted(labels) != [0, 1, 2]:  # those are positions
        for optional in ([], ["b"]):
            with pytest.raises(cc.InputError, match=r"north, east, west in the model. Say which is which"):
                collect([SITES], draws, {}, Drawing(), optional)
    by_label = dict(zip(SITES.labels, labels, strict=True))
    by_entry = {f"b[{ours}]": f"b[{label}]" for ours, label in by_label.items()}
    for names in (by_label, by_entry):
        np.testing.assert_array_equal(collect([SITES], draws, names, Drawing()).values["b"], BY_SITE)


def test_only_positions_are_taken_in_order():
    np.testing.assert_array_equal(collect([SITES], labelled([1, 2, 3]), {}, Drawing()).values["b"], BY_SITE)
    numbered = Variable("b", Support.BY_ENTRY, ("0", "1", "2"))
    assert "in that order" in collect([numbered], labelled(list("zyx")), {}, Drawing()).notes[0]
    coded = Variable("b", Support.BY_ENTRY, ("0", "1", "2"), dims=("arm",))
    for variable, labels in ((coded, list("zyx")), (numbered, [3, 1, 2]), (SITES, [2, 0, 1])):
        with pytest.raises(cc.InputError, match="Say which is which"):
            collect([variable], labelled(labels), {}, Drawing())


def test_a_mapping_of_labels_is_never_passed_over():
    turned = {"b": BY_SITE[..., ::-1]}
    drawn = collect([SITES], turned, {"north": 2, "east": 1, "west": 0}, Drawing())
    np.testing.assert_array_equal(drawn.values["b"], BY_SITE)
    with pytest.raises(cc.InputError, match="Say which is which"):
        collect([SITES], turned, {"north": "N"}, Drawing())
    swapped = labelled(["east", "north", "west"])
    for names in ({"north": "east", "east": "north"}, {"b[north]": "b[east]", "b[east]": "b[north]"}):
        np.testing.assert_array_equal(collect([SITES], swapped, names, Drawing()).values["b"], BY_SITE)


def test_labels_on_one_of_two_axes():
    variable = Variable("M", Support.BY_ENTRY, ("control", "treated"), (("0", "1"),))
    turned = xarray.DataArray(TRUTH["M"].swapaxes(2, 3), {"arm": ["placebo", "drug"]}, ["chain", "draw", "x", "arm"])
    table = wide(chain=CHAIN).rename(columns=lambda name: name.replace("M[1", "M[placebo").replace("M[2", "M[drug"))
    table.to_csv("draws", index=False)
    for draws in ({"M": turned}, table):
        with pytest.raises(cc.InputError, match="placebo, drug in the draws"):
            collect([variable], draws, {}, Drawing())
    drawn = collect([variable], {"M": turned}, {"control": "placebo", "treated": "drug"}, Drawing())
    np.testing.assert_array_equal(drawn.values["M"], TRUTH["M"])
    files = DrawFiles(["draws"], ["control=placebo", "treated=drug"])
    np.testing.assert_array_equal(read_draws(files, Drawing(), Path(), [variable]).values["M"], TRUTH["M"])


@pytest.mark.parametrize("dims", [("M_dim_0", "M_dim_1"), ("M_dim_2", "M_dim_3"), ("row", "other"), ("x", "column")])
@pytest.mark.parametrize("shape", [(2, 2), (2, 3)])
def test_dimensions_go_by_their_numbers_or_by_the_names_that_match(dims, shape):
    rows, columns = (tuple(map(str, range(length))) for length in shape)
    variable = Variable("M", Support.BY_ENTRY, rows, (columns,), dims=("row", "column"))
    truth = np.random.default_rng(0).normal(size=(CHAINS, LENGTH, *shape))
    turned = xarray.DataArray(truth, dims=["chain", "draw", *dims]).transpose(..., *dims[::-1])
    np.testing.assert_array_equal(collect([variable], {"M": turned}, {}, Drawing()).values["M"], truth)


def test_a_note_says_where_the_draws_count_from_one():
    for form, noted in (("M[{},{}]", "their M[1,1] is M[0,0] here"), ("M.{}.{}", "their M.1.1 is M[0,0] here")):
        wide(matrix=form, chain=CHAIN).to_csv("draws", index=False)
        assert noted in read("draws").notes[0]


@pytest.mark.parametrize(("scale", "power"), [("sigma", 0.5), ("sd", 0.5), ("precision", -1), ("variance", 1)])
def test_a_spread_is_mapped_on_any_scale(scale, power):
    variable, truth = Variable("variance", Support.POSITIVE), np.exp(TRUTH["rate"])
    drawn = collect([variable], {"s_y": truth**power}, {scale: "s_y"}, Drawing())
    assert drawn.values["variance"] == pytest.approx(truth) and not drawn.notes
    with pytest.raises(cc.InputError, match=r"no variable 'variance'; they have s_y.* with sigma= or precision="):
        collect([variable], {"s_y": truth**power}, {}, Drawing())


def test_another_of_the_models_variables_is_not_taken_for_a_spread():
    with pytest.raises(cc.InputError, match="no variable 'variance'"):
        variables = [Variable(name, Support.POSITIVE) for name in ("variance", "sigma")]
        collect(variables, {"sigma": np.exp(TRUTH["rate"])}, {}, Drawing())


def test_a_printed_result_names_what_was_not_judged():
    draws = np.random.default_rng(0).normal(size=(4, 1000))
    assert "x_typo" in str(cc.compare({"x": stats.norm()}, {"x": draws, "x_typo": draws}))


def test_a_wrong_deterministic_in_rs_spelling_is_caught_and_dimensions_go_by_name():
    means = np.array([[0.0, 10], [20, 30]])
    with pm.Model(coords={"row": [0, 1], "column": [0, 1]}) as model:
        pm.Deterministic("M", pm.Normal("rate") + means, dims=("row", "column"))
    solution, rate = cc.solve(model), np.random.default_rng(0).normal(size=(4, 1000))
    for off, verdict in ((0, "agree"), (50, "disagree")):
        columns = {f"M[{i + 1},{j + 1}]": rate + means[i, j] + off for i, j in np.ndindex(2, 2)}
        assert cc.compare(solution, columns | {"rate": rate}).verdict == verdict
    turned = xarray.DataArray(rate[..., None, None] + means.T, dims=["chain", "draw", "column", "row"])
    assert cc.compare(solution, {"rate": rate, "M": turned}).verdict == "agree"


def test_bambis_own_order_of_dimensions():
    bambi = pytest.importorskip("bambi")
    table = pd.DataFrame({"g": np.repeat(list("abc"), 30), "c": np.tile(list("abc"), 30)})
    table["y"] = np.repeat([0, 3, 6], 30) + np.tile([0, -4, 1], 30) + np.random.default_rng(0).normal(size=90)
    priors = {"c|g": bambi.Prior("Normal", mu=0, sigma=bambi.Prior("LogNormal", mu=1.5, sigma=0.1))}
    solution = cc.solve(bambi.Model("y ~ 0 + (0 + c|g)", table, priors=priors), tolerance=2e-3)
    drawn = solution.sample((4, 1000), 0)
    fit = {name: drawn[name] for name in ("sigma", "c|g_sigma")}
    fit["c|g"] = xarray.DataArray(drawn["c|g"].swapaxes(2, 3), dims=["chain", "draw", "c__expr_dim", "g__factor_dim"])
    assert cc.compare(solution, fit).verdict == "agree"


def metropolis(rng, steps):
    """A standard normal's accepted points, with how long the chain stayed at each."""
    points, counts = [0.0], [1]
    for jump, threshold in zip(3 * rng.normal(size=steps), np.log(rng.random(steps)), strict=True):
        if threshold < (points[-1] ** 2 - (points[-1] + jump) ** 2) / 2:
            points.append(points[-1] + jump)
            counts.append(0)
        counts[-1] += 1
    return pd.DataFrame({"weight": counts, "x": points})


def test_repeat_counts():
    rng, normal = np.random.default_rng(0), {"x": stats.norm()}
    chains = [metropolis(rng, steps).assign(chain=steps) for steps in (7999, 9000, 10_000, 11_000)]
    result = cc.compare(normal, pd.concat(chains), repeats="weight")
    assert result.verdict == "agree" and result.cases[0]["mcmc"]["draws"] == 8000
    assert "thinned" in result.cases[0]["notes"][0]
    equal = pd.concat(chain[:2500] for chain in chains)
    unstated = cc.compare(normal, equal)
    assert unstated.verdict == "disagree" and "'weight' was not used" in str(unstated)
    arrays = {name: equal[name].to_numpy().reshape(4, -1) for name in ("x", "weight")}
    assert cc.compare(normal, {"x": arrays["x"]}, repeats=arrays["weight"]).verdict == "agree"
    with pytest.raises(cc.InputError, match="repeats must be whole numbers"):
        cc.compare(normal, equal, repeats=equal["weight"] / 2)
    for i, chain in enumerate(chains):
        chain.drop(columns="chain").to_csv(str(i), index=False)
    drawn = read_draws(DrawFiles(list("0123")), Drawing(repeats="weight"), Path(), [Variable("x", Support.REAL)])
    assert drawn.shape == (4, 8000) and len(drawn.notes) == 1
    np.testing.assert_array_equal(drawn.values["x"][0], np.repeat(chains[0]["x"], chains[0]["weight"]))


@pytest.mark.parametrize("name", ["weight", "weights", "log_weight", "log_weights", "logwt", "count"])
def test_a_quantity_is_never_taken_for_weights(name):
    for quantity in (np.exp(TRUTH["rate"]), np.round(np.exp(TRUTH["rate"]))):
        for draws in (TRUTH | {name: quantity}, wide(chain=CHAIN, **{name: quantity.ravel()})):
            assert_is_truth(drawn := collect(VARIABLES, draws, {}, Drawing()))
            assert drawn.log_weights is None and f"{name!r} was not used" in drawn.notes[0]


def test_stated_weights_move_with_their_rows():
    table = wide(chain=CHAIN, draw=DRAW).sample(frac=1, random_state=0)
    table["w"] = np.exp(table["rate"])
    for drawing in (Drawing(weights="w"), Drawing(weights=table["w"]), Drawing(log_weights=table["rate"].to_numpy())):
        assert collect(VARIABLES, table, {}, drawing).log_weights == pytest.approx(TRUTH["rate"])
    with pytest.raises(cc.InputError, match="only one of weights and repeats"):
        Drawing(weights="w", repeats="w")


def test_posteriordbs_json():
    chains = [table.to_dict("list") for _, table in wide().groupby(CHAIN)]
    Path("draws.json").write_text(text := json.dumps(chains, indent=1))
    with zipfile.ZipFile("draws.json.zip", "w") as archive:
        archive.write("draws.json")
    for drawn in (collect(VARIABLES, chains, {}, Drawing()), read("draws.json"), read("draws.json.zip")):
        assert_is_truth(drawn)
    Path("draws.json").write_text(text[:-50])
    with pytest.raises(cc.InputError, match="cut off"):
        read("draws.json")


@pytest.mark.parametrize("with_pooled_index", [True, False])
def test_what_jags_writes_beside_its_chains(with_pooled_index):
    write_coda("CODAindex.txt", "CODAchain{}.txt")
    Path("CODAchain0.txt").write_text("".join(f"{1001 + row}  0.5\n" for row in range(LENGTH)))
    Path("CODAtable1.txt").write_text("deviance 12.5\n")
    if with_pooled_index:
        Path("CODAindex0.txt").write_text(f"pD 1 {LENGTH}\n")
    for given in (["CODAindex.txt"], ["."], sorted(map(str, Path().iterdir()))):
        assert_is_truth(read(*given))
    Path("CODAchain2.txt").write_text(Path("CODAchain2.txt").read_text()[:-7])
    with pytest.raises(cc.InputError, match="cut off"):
        read(".")


@pytest.mark.parametrize("quantity", [RNG.poisson(8, len(DRAW)), RNG.normal(size=len(DRAW)), np.full(len(DRAW), 7)])
@pytest.mark.parametrize("places", [{"chain": CHAIN}, {"chain__": CHAIN, "iter__": DRAW}, {"iteration": DRAW}])
def test_a_quantity_named_iter(quantity, places):
    wide(iter=quantity, **places).to_csv("draws", index=False)
    assert_is_truth(read("draws"))


def test_complex_variables_are_not_chains():
    parts = {f"X{i}.{part}": RNG.normal(size=LENGTH) for i in (1, 2) for part in ("real", "imag")}
    pd.DataFrame(parts | {"rate": TRUTH["rate"][0]}).to_csv("draws", index=False)
    variables = [VARIABLES[0], Variable("z", Support.REAL)]
    drawn = read_draws(DrawFiles(["draws"], ["z=X2.real"]), Drawing(), Path(), variables)
    np.testing.assert_array_equal([drawn.values["rate"], drawn.values["z"]], [TRUTH["rate"][:1], [parts["X2.real"]]])
    assert read_draws(DrawFiles(["draws"]), Drawing(), Path(), VARIABLES[:1]).shape == (1, LENGTH)


RSTAN = "# Sample generated by Stan\n# iter=30\n# warmup=20\n# save_warmup=1\n# thin=2\n# sampler_t=NUTS(diag_e)\n"
CMDSTAN = "# method = sample\n#   num_samples = 10\n#   num_warmup = 20\n#   save_warmup = 1\n#   thin = 2\n"
STAN_COLUMNS = "lp__,accept_stat__,stepsize__,iter,chain,rate\n"


@pytest.mark.parametrize("adapts", [True, False])
@pytest.mark.parametrize("settings", [RSTAN + "# adapt_engaged={:d}\n", CMDSTAN + "#   engaged = {:d}\n"])
def test_a_stan_file_is_unfinished_wherever_it_is_cut(settings, adapts):
    rows = [f"-1,0.9,0.5,{15 - i},{i % 2},{i}\n" for i in range(15)]
    lines = [*rows[:10], *(["# Adaptation terminated\n"] if adapts else []), *rows[10:]]
    for kept in range(len(lines) + 1):
        Path("draws").write_text(settings.format(adapts) + STAN_COLUMNS + "".join(lines[:kept]))
        if kept < len(lines):
            with pytest.raises(cc.InputError, match=r"unfinished: it has \d of its 5 draws"):
                read("draws")
    drawn = read_draws(DrawFiles(["draws"]), Drawing(), Path(), VARIABLES[:1])
    assert drawn.values["rate"].tolist() == [[10, 11, 12, 13, 14]]


@pytest.mark.parametrize("algorithm", ["hmc", "fixed_param"])
def test_stans_fixed_parameters_have_no_warm_up(algorithm):
    rows = "".join(f"0,0,{i}\n" for i in range(5))
    Path("draws").write_text(f"{CMDSTAN}# engaged = 1\n# algorithm = {algorithm}\nlp__,accept_stat__,rate\n{rows}")
    assert read_draws(DrawFiles(["draws"]), Drawing(), Path(), VARIABLES[:1]).values["rate"].tolist() == [[*range(5)]]
