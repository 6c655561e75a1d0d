"""`Result`, which every check returns: its verdicts, its tables, its figures and its report."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.derived import Derived
from conjcheck.analytic.solver.solution import StoredSolution
from conjcheck.reports import files
from conjcheck.reports.content import fits, opening
from conjcheck.reports.content.table import printable
from conjcheck.reports.figures import gallery
from conjcheck.reports.formats import html, terminal
from conjcheck.validation.cases.predictions import prediction_frame
from conjcheck.validation.inputs.priors.stored import stored_posterior
from conjcheck.validation.results.records.analyses import Derivation, PlanRow, Rival
from conjcheck.validation.results.records.case import CaseRecord, Results, standings, weakest_basis
from conjcheck.validation.results.records.draws import Sampled
from conjcheck.validation.results.records.sameness import Sameness, Shift
from conjcheck.validation.results.storage import load_results
from conjcheck.validation.results.verdicts import Blame, Verdict

if TYPE_CHECKING:
    from conjcheck.validation.workflows.run_case import Checked


class _Text(str):
    """Text that a prompt or a notebook shows as it would be printed."""

    def __repr__(self) -> str:
        return str(self)


def _mcmc_columns(sampled: Sampled) -> dict[str, Any]:
    return {f"mcmc_{key}": value for key, value in sampled if key not in ("note", "errors")}


def _shift_columns(shift: Shift) -> dict[str, Any]:
    columns = dict(zip(("mean_a", "mean_b", "sd_a", "sd_b"), [*shift.means, *shift.sds], strict=True))
    return columns | {"shift": shift.size, "shift_error": shift.error}


def _summary_rows(case: CaseRecord) -> dict[str, dict[str, Any]]:
    """The columns of `Result.summary`, by parameter. Where there is an exact answer, it decides which have a row."""
    sampled = case.mcmc.parameters if case.mcmc else {}
    if case.sameness and not case.exact:
        return {name: _shift_columns(shift) for name, shift in case.sameness.shifts.items()}
    if not case.exact and not case.mcmc and case.prior_check:
        return {name: summary.model_dump(exclude={"errors"}) for name, summary in case.prior_check.parameters.items()}
    if not case.exact:
        return {name: _mcmc_columns(summary) for name, summary in sampled.items()}
    rows = {}
    for name, exact in case.exact.parameters.items():
        rows[name] = exact.model_dump(exclude={"errors"})
        if name in sampled:
            rows[name] |= _mcmc_columns(sampled[name])
    return rows


def _accuracy_rows(case: CaseRecord) -> dict[str, dict[str, Any]]:
    """The columns of `Result.accuracy`, by entry."""
    if not case.mcmc or not case.exact:
        return {}
    rows = {}
    for name, sampled in case.mcmc.parameters.items():
        rows[name] = {"mean_error": sampled.mean_error, "sd_error": sampled.sd_error, "coverage": sampled.coverage}
        exact = case.exact.parameters.get(name)
        if exact and exact.mcse_mean and exact.sd:
            rows[name]["reference_error"] = exact.mcse_mean / exact.sd
    return rows


def _plan_table(plan: Iterable[PlanRow]) -> pd.DataFrame:
    """A plan's rows without their empty columns. That of the truth stays, as an empty truth marks the assurance."""
    table = pd.DataFrame([row.model_dump(exclude={"is_true"}) for row in plan]).astype(float)
    return table[[key for key in table if key == "truth" or table[key].notna().any()]]


def _stored_solution(state: dict[str, Any], derivations: Mapping[str, Derivation]) -> StoredSolution:
    """A solved model's posterior, with its derived quantities among its marginals."""
    solution = StoredSolution.from_state(state)
    derived: dict[str, Any] = {name: Derived.from_state(record.state) for name, record in derivations.items()}
    error_parts = {name: law.error_parts for name, law in derived.items()}
    solution.marginals = {**solution.marginals, **derived}
    solution.errors |= {name: law.error for name, law in derived.items()}
    solution.entry_errors = {**solution.entry_errors, **error_parts}
    return solution


class Result:
    """One or more cases with their verdicts. With several, `result[name]` is one of them.

    Every check returns one, and `load` opens one that was saved. It is false unless all that was judged agrees.

    Printing the result of a fit gives three lines: whether to use it, how wrong its numbers are, and what to do next.
    `details()` gives the rest. The advice on a fit that was given is worked out when something first reads it.

    Attributes
    ----------
    usable : bool or None
        Whether the fit's numbers can be used; None where no draws were judged.
    verdict : Verdict or None
        The worst of the cases' verdicts; None where no MCMC was judged.
    reason, remedy : str
        Why, and what to do next.
    blame : str or None
        What is at fault, where the verdict is `disagree`.
    basis : {"exact", "weighted", "invariance", "density", "draws"} or None
        What the draws were held against, or what a comparison of two models or fits rests on.
    difference : object or None
        Of two models or fits: the `step` that decided, the `variables` and the `part` at fault, and the `constant`.
    unchecked : list of str
        What no check looked at.
    resolution, sd_resolution : float or None
        The smallest errors in a mean and in an sd that would have been caught.
    posterior : object
        The posterior of a single case.
    conflict_p : float or None
        The p-value of a conflict between a conjugate prior and its data.
    cases : list of dict
        The cases as results.json holds them.

    Examples
    --------
    >>> import numpy as np
    >>> import conjcheck as cc
    >>> draws = {"rate": np.random.default_rng(0).gamma(10, 1 / 3, size=(4, 1000))}
    >>> result = cc.check(cc.GammaPoisson(shape=2, rate=1), y=[3, 5], draws=draws)
    >>> bool(result), result.basis, round(float(result.summary().loc["rate", "mean"]), 4)
    (True, 'exact', 3.3333)
    """

    def __init__(self, results: Results, inputs: Iterable[Path] = (), checked: "Checked | None" = None) -> None:
        # Its advice may still be to come, from `checked`. Whatever shows advice reads `_advised` instead.
        self._results = results
        self._checked = checked
        # Whether this is only the answer that had been reached when the work was interrupted.
        self._is_interrupted = False
        # The files that were read, which saving must not replace.
        self._inputs = {path.absolute() for path in inputs}

    @property
    def _advised(self) -> Results:
        if self._checked:
            self._checked.add_advice()
            self._checked = None
        return self._results

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the advice, and not the model that it would be worked out from."""
        return vars(Result(self._advised, self._inputs))

    @property
    def _deciding_case(self) -> CaseRecord:
        """The first case that has the overall verdict."""
        return next(case for case in self._results.cases if case.verdict == self.verdict)

    @property
    def _single_case(self) -> CaseRecord:
        """The one case, not counting the stages of a sequential update. Raises if there are several."""
        cases = [case for case in self._results.cases if case.stage_of is None]
        if not cases:  # one stage was chosen by its name
            cases = self._results.cases
        if len(cases) > 1:
            raise InputError(f"this result has {len(cases)} cases: choose one, as in result[{cases[0].name!r}]")
        return cases[0]

    @property
    def usable(self) -> bool | None:
        """Whether the numbers of every fit can be used; None where no draws were judged."""
        return self._results.usable

    @property
    def verdict(self) -> Verdict | None:
        """The worst of the cases' verdicts; None where no MCMC was judged."""
        return self._results.verdict

    @property
    def reason(self) -> str:
        """One sentence, for the first case that has the verdict."""
        return self._deciding_case.reason

    @property
    def remedy(self) -> str | None:
        """What to do next, for the same case."""
        return self._deciding_case.remedy.sentence if self._deciding_case.remedy else None

    @property
    def unchecked(self) -> list[str]:
        """What no check looked at, in any case."""
        phrases = []
        for case in self._results.cases:
            phrases += case.unchecked
        return list(dict.fromkeys(phrases))

    @property
    def blame(self) -> Blame | None:
        """What is at fault where the verdict is `disagree`: "model" or "sampler"."""
        return self._deciding_case.blame

    @property
    def basis(self) -> str | None:
        """The weakest that any case has: "exact", "weighted", "invariance" or, of a pair, "density" or "draws"."""
        return weakest_basis(self._results.cases)

    @property
    def resolution(self) -> float | None:
        """The smallest shift of a mean, in posterior sds, that every case would have caught 95 times in 100."""
        return max((case.resolution for case in self._results.cases if case.resolution), default=None)

    @property
    def sd_resolution(self) -> float | None:
        """The same for an sd, as a fraction of it."""
        return max((case.sd_resolution for case in self._results.cases if case.sd_resolution), default=None)

    @property
    def posterior(self) -> Any:
        """The posterior: a model, ready to be the next prior, or a solution's marginals."""
        case = self._single_case
        if case.exact and "solution" in case.exact.state:
            return _stored_solution(case.exact.state["solution"], case.derived)
        if case.exact and not case.exact.state:
            raise InputError("the truth that these draws were held against is not stored")
        return stored_posterior(case)

    @property
    def difference(self) -> Sameness | None:
        """What a comparison of two models or two fits has found; None for any other result."""
        return self._results.cases[0].sameness

    def marginal(self, name: str) -> Any:
        """Give the posterior distribution of one quantity.

        Parameters
        ----------
        name : str
            A parameter, one entry of it, or a derived quantity.

        Returns
        -------
        object
            It behaves like a frozen SciPy distribution.
        """
        derivation = self._single_case.derived.get(name)
        return Derived.from_state(derivation.state) if derivation else self.posterior.marginal(name)

    def predictions(self) -> pd.DataFrame:
        """For each new row, the summaries of its expected value under `mean`, and of an observation under `new`."""
        return prediction_frame(self._single_case.predictions or [])

    def comparison(self) -> pd.DataFrame:
        """A row for each of the fits, or else of the models, that were set side by side."""
        if fits.are_several(self._results.cases):
            return pd.DataFrame.from_dict({case.name: fits.measures(case) for case in self._results.cases}, "index")
        rows = [rival.model_dump() for rival in self._results.comparison]
        return pd.DataFrame(rows, columns=list(Rival.model_fields)).set_index("name")

    def best(self) -> pd.DataFrame:
        """A row for each group: its probability of being the greatest, and its expected loss."""
        rows = {label: best.model_dump(exclude={"state"}) for label, best in standings(self._results.cases).items()}
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def conflict_p(self) -> float | None:
        """The p-value of a conflict between a conjugate prior and its data."""
        advice = Result(self._advised)._single_case.prior_check
        return advice.conflict_p if advice else None

    @property
    def cases(self) -> list[dict[str, Any]]:
        """The cases as results.json holds them."""
        return self.to_dict()["cases"]

    def to_dict(self) -> dict[str, Any]:
        """All that results.json holds."""
        return self._advised.model_dump(mode="json")

    def summary(self) -> pd.DataFrame:
        """A row for each case and parameter: exact values, and those from MCMC under `mcmc_`. Or a plan's rows."""
        plan = self._results.cases[0].plan
        if plan:
            return _plan_table(plan)
        return self._table_by_case(_summary_rows)

    def _table_by_case(self, rows_of: Callable[[CaseRecord], dict[str, dict[str, Any]]]) -> pd.DataFrame:
        """Every case's rows, indexed by case and name; or by name alone, if there is only one case."""
        rows = {}
        for case in self._results.cases:
            for name, columns in rows_of(case).items():
                rows[case.name, name] = columns
        table = pd.DataFrame.from_dict(rows, orient="index")
        return table.droplevel(0) if rows and len(self._results.cases) == 1 else table

    def accuracy(self) -> pd.DataFrame:
        """The draws' realised errors, a row for each case and entry; NaN where the true moment is missing.

        `mean_error` is in posterior sds, `sd_error` is a share of the true sd, and `coverage` is the true probability
        of the draws' central 95% interval. `reference_error` is a weighted reference's own standard error, in sds.
        """
        table = self._table_by_case(_accuracy_rows)
        if table.empty:
            raise InputError("realised errors need draws and a reference, and this result lacks one or the other")
        return table.astype(float)

    def checks(self) -> pd.DataFrame:
        """Every check of every case."""
        rows = []
        for case in self._results.cases:
            rows += [{"case": case.name, **check.model_dump(mode="json")} for check in case.checks]
        return pd.DataFrame(rows)

    def findings(self) -> pd.DataFrame:
        """What was found about the prior and the fit; `flagged` marks the advice."""
        rows = []
        for case in self._advised.cases:
            if not case.prior_check:
                continue
            for finding in case.prior_check.findings:
                rows.append((case.name, finding.topic, finding.flagged, finding.sentence))
        return pd.DataFrame(rows, columns=["case", "topic", "flagged", "sentence"])

    def details(self) -> str:
        """All that the command line prints: the answer, the verdict, what was not checked, the estimates and advice."""
        return _Text(terminal.as_text(partial(terminal.print_results, results=self._advised)))

    def plot(self) -> dict[str, Any]:
        """The report's figures by title, as Matplotlib figures. A notebook shows them all."""
        from conjcheck.reports.formats.canvas import Figures  # Matplotlib is slow to load

        return Figures({exhibit.name: exhibit.chart for exhibit in gallery.every_exhibit(self._advised)})

    def save(self, folder: str | Path = "conjcheck-report", overwrite: bool = False, figures: bool = False) -> Path:
        """Write the five report files.

        Parameters
        ----------
        folder : str or Path, default "conjcheck-report"
            Where they go.
        overwrite : bool, default False
            Whether to replace a file that is not as conjcheck wrote it. The table that was read is never replaced.
        figures : bool, default False
            Whether to write an SVG file for each figure too.

        Returns
        -------
        Path
            The path of report.html.
        """
        files.ReportFolder(Path(folder), overwrite, self._inputs, figures=figures).write(self._advised)
        return Path(folder) / "report.html"

    def __getitem__(self, name: str) -> "Result":
        """Give the result of one case.

        Parameters
        ----------
        name : str
            The name of the case, or the label of its group.

        Returns
        -------
        Result
            It has that case alone.
        """
        cases = self._results.cases
        by_name = {case.group: case for case in cases if case.group and not case.stage_of}
        by_name |= {case.name: case for case in cases}
        if name not in by_name:
            raise unknown("case", name, by_name)
        return Result(self._results.model_copy(update={"cases": [by_name[name]]}), self._inputs, self._checked)

    def __bool__(self) -> bool:
        """False unless all that was judged agrees, so that `assert result` cannot pass by accident."""
        return self.verdict in (Verdict.AGREE, None)

    def __repr__(self) -> str:
        cases = self._results.cases
        if fits.are_several(cases):
            return terminal.as_text(partial(terminal.print_fits, cases=cases))
        if len(cases) > 1:
            return f"<Result: {opening.headline(self._results)}>"
        (case,) = cases
        if case.answer:
            return "\n".join(map(printable, case.answer))
        if not self.verdict:
            sentences = dict.fromkeys([self.reason, *(finding.sentence for finding in case.flagged)])
            return "<Result: {}>".format("\n".join(sentences))
        lines = "\n".join([*case.outcome, *(finding.sentence for finding in case.flagged), *case.notes])
        return f"<Result: {self.verdict}. {lines}>"

    def _repr_html_(self) -> str:
        return html.for_notebook(self._results, advice_waits=bool(self._checked and self._checked.waiting))


def load(path: str | Path) -> Result:
    """Open results that were saved, by this release or an earlier one.

    Parameters
    ----------
    path : str or Path
        A results.json, or the folder that holds one.

    Returns
    -------
    Result

    Examples
    --------
    >>> import tempfile
    >>> import conjcheck as cc
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report = cc.check_prior(cc.GammaPoisson(shape=2, rate=1), y=[3, 5]).save(folder)
    ...     print(cc.load(folder).posterior.shape)
    10.0
    """
    return Result(load_results(Path(path)))
