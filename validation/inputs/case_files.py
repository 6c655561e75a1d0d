"""Cases as the command line and case files state them, and the built-in suite."""

import tomllib
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.case import Case, Settings
from conjcheck.validation.cases.questions import DEFAULT_THRESHOLD
from conjcheck.validation.catalogue.registry import CORE, PAIRS, Pair
from conjcheck.validation.inputs.assembly import Request, build_cases
from conjcheck.validation.inputs.priors import build_prior, load_posteriors, parse_keys
from conjcheck.validation.results.storage import first_problem
from conjcheck.validation.tables.delimited import decoded
from conjcheck.validation.tables.files import read_bytes

_ROLES = ("y", "x", "trials", "exposure", "event", "count")
_MODEL_OPTIONS = ("labels", "degree", "basis", "centres", "width")
_SETTINGS = ("seed", "sampler", "samples", "chains", "resolution")
_OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class CaseSpec(BaseModel):
    """The flags of one case, by name."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    name: str | None = None
    data: str | dict[str, list[Any]] | None = None
    model: str | None = None
    prior: Annotated[list[str | dict[str, Any]], _OneOrMore] = []
    prior_from: str | None = None
    prior_case: str | None = None
    known: str | dict[str, Any] = {}
    y: Annotated[list[str], _OneOrMore] = []
    x: Annotated[list[str], _OneOrMore] = []
    trials: str | None = None
    exposure: str | None = None
    event: str | None = None
    count: str | None = None
    by: str | None = None
    success: str | int | bool | None = None
    labels: list[str | int] | None = None
    no_intercept: bool = False
    degree: int | None = None
    basis: str | None = None
    centres: list[float] | None = None
    width: float | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    encoding: str | None = None
    question: str | None = None
    threshold: float = DEFAULT_THRESHOLD
    sequential: bool = False
    sizes: list[int] | None = None
    draws: Annotated[list[str], _OneOrMore] = []
    var: Annotated[list[str], _OneOrMore] = []
    seed: int | None = None
    sampler: str | None = None
    samples: int | None = None
    chains: int | None = None
    resolution: float | None = None

    @classmethod
    def parse(cls, keys: dict[str, Any]) -> "CaseSpec":
        keys = {key.replace("-", "_"): value for key, value in keys.items()}
        for key in keys.keys() - cls.model_fields.keys():
            raise unknown("key", key, cls.model_fields)
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            raise InputError(first_problem(error)) from None

    def _stated(self, keys: tuple[str, ...]) -> dict[str, Any]:
        return {key: getattr(self, key) for key in keys if getattr(self, key) not in (None, [])}

    def priors(self, folder: Path) -> tuple[list[Model], dict[str, Model]]:
        """The prior and its alternatives; and stored posteriors by group."""
        constants = parse_keys("known", self.known) | self._stated(_MODEL_OPTIONS)
        constants |= {"intercept": False} if self.no_intercept else {}
        if self.prior_from is None:
            if self.model is None or not self.prior:
                raise InputError("give a model and a prior, or a stored posterior with prior-from")
            first = build_prior(self.model, self.prior[0], constants)
            by_group = {}
        else:
            stored = load_posteriors(folder / self.prior_from, self.prior_case)
            first = next(iter(stored.values()))
            by_group = {group: model for group, model in stored.items() if group is not None}
            if by_group and self.by is None:
                raise InputError(f"{self.prior_from} holds groups: give by, or choose one with --prior-case")
            if self.model not in (None, first.name):
                raise InputError(f"{self.prior_from} holds a {first.name} posterior, not {self.model}")
            restated = build_prior(
                first.name, "reference", first.likelihood_model().given("known", "option") | constants
            )
            if restated != first.reference_prior():
                raise InputError(f"{', '.join(constants)} must be as stored in {self.prior_from}, or be left out")
        shared = first.likelihood_model().given("known", "option")
        others = []
        for keys in self.prior[self.prior_from is None :]:
            own = {} if isinstance(keys, str) and "=" not in keys else parse_keys("prior", keys)
            unstated = shared if "family" in own else {key: value for key, value in shared.items() if key not in own}
            others.append(build_prior(first.name, keys, unstated))
        return [first, *others], by_group

    def cases(self, folder: Path = Path()) -> list[Case]:
        if self.data is None:
            raise InputError("data must be a path or a table of columns")
        (prior, *alternatives), by_group = self.priors(folder)
        roles = self._stated(_ROLES)
        if isinstance(self.data, dict):
            # Inline columns that are named after a role need no key of their own.
            taken = [self.by, *(name for names in roles.values() for name in np.atleast_1d(names))]
            roles = {role: role for role in (*prior.roles, "count") if role in self.data and role not in taken} | roles
        request = Request(
            prior,
            roles,
            self.data if isinstance(self.data, dict) or self.data == "-" else folder / self.data,
            alternatives=alternatives,
            group_priors=by_group,
            **self._stated(
                (
                    "name",
                    "by",
                    "success",
                    "decimal",
                    "sheet",
                    "encoding",
                    "question",
                    "threshold",
                    "sequential",
                    "sizes",
                )
            ),
        )
        overrides = self._stated(_SETTINGS)
        Settings(**overrides)
        cases = [replace(case, overrides=overrides) for case in build_cases(request)]
        return [self._with_draws(cases, folder)] if self.draws else cases

    def _with_draws(self, cases: list[Case], folder: Path) -> Case:
        from conjcheck.validation.draws.files import read_draws

        if self.by or len(cases) > 1:
            raise InputError("draws are of one posterior, so they cannot go with by or sequential")
        if bad := [pair for pair in self.var if "=" not in pair]:
            raise InputError(f"var must be PARAMETER=NAME, such as rate=lambda; not {bad[0]!r}")
        names = {ours.strip(): theirs.strip() for ours, theirs in (pair.rsplit("=", 1) for pair in self.var)}
        return replace(cases[0], draws=read_draws([folder / path for path in self.draws], cases[0].prior, names))


def read_case_file(path: Path) -> list[Case]:
    try:
        document = tomllib.loads(decoded(read_bytes(path)).read())
    except (InputError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    tables = document.get("case")
    if (
        set(document) != {"case"}
        or not isinstance(tables, list)
        or not tables
        or not all(isinstance(t, dict) for t in tables)
    ):
        raise InputError(f"{path}: a case file holds [[case]] tables and nothing else")
    cases: list[Case] = []
    for position, table in enumerate(tables, 1):
        try:
            found = CaseSpec.parse({"name": f"case {position}"} | table).cases(path.parent)
            if {case.name for case in found} & {case.name for case in cases}:
                raise InputError("an earlier case has this name")
        except InputError as error:
            raise InputError(f"{path}, case {table.get('name', position)!r}: {error}") from None
        cases += found
    return cases


def example_case(pair: Pair) -> Case:
    prior, rows = pair.model(**pair.prior).bind(pair.data.columns(np.random.default_rng(0)))
    return Case(f"{pair.model.name}: {pair.data.title}", prior, rows, source=pair.data.source)


def built_in_cases(*, everything: bool) -> list[Case]:
    return [example_case(pair) for pair in (PAIRS.values() if everything else CORE)]


def matching(cases: list[Case], pattern: str) -> list[Case]:
    """A pattern is a glob over the name or the model; without wildcards, any part of them."""
    glob = pattern.casefold() if set(pattern) & set("*?") else f"*{pattern.casefold().replace('[', '[[]')}*"
    chosen = [
        case for case in cases if any(fnmatchcase(text.casefold(), glob) for text in (case.name, case.prior.name))
    ]
    if not chosen:
        raise InputError(f"no case matches {pattern!r}; a built-in model past the first sixteen needs --all")
    return chosen
