"""What a check returns."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.derived import Derived
from conjcheck.analytic.solver.solution import StoredSolution
from conjcheck.reports import files
from conjcheck.reports.content import opening
from conjcheck.reports.figures import gallery
from conjcheck.reports.formats import html
from conjcheck.validation.cases.predictions import prediction_frame
from conjcheck.validation.inputs.priors.closed_form import stored_posterior
from conjcheck.validation.results.records.analyses import Rival
from conjcheck.validation.results.records.case import CaseRecord, Results, standings, weakest_basis
from conjcheck.validation.results.records.draws import Sampled
from conjcheck.validation.results.storage import load_results
from conjcheck.validation.results.verdicts import Blame, Verdict


def _mcmc_columns(sampled: Sampled | None) -> dict[str, Any]:
    return {f"mcmc_{key}": value for key, value in sampled or () if key not in ("note", "errors")}


class Result:
    """One or more cases with their verdicts. With several, `result[name]` is one of them.

    Every check returns one, and `load` opens one that was saved. It is false unless all that was judged agrees.

    Attributes
    ----------
    verdict : Verdict or None
        The worst of the cases' verdicts; None where no MCMC was judged.
    reason, remedy : str
        Why, and what to do next.
    blame : str or None
        What is at fault, where the verdict is `disagree`.
    basis : {"exact", "weighted", "invariance"} or None
        What the draws were held against.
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

    def __init__(self, results: Results, inputs: Iterable[Path] = ()) -> None:
        self._results, self._inputs = results, {path.absolute() for path in inputs}

    @property
    def _telling(self) -> CaseRecord:
        return next(case for case in self._results.cases if case.verdict == self.verdict)

    @property
    def _only(self) -> CaseRecord:
        cases = [case for case in self._results.cases if case.stage_of is None] or self._results.cases
        if len(cases) > 1:
            raise InputError(f"this result has {len(cases)} cases: choose one, as in result[{cases[0].name!r}]")
        return cases[0]

    @property
    def verdict(self) -> Verdict | None:
        """The worst of the cases' verdicts; None where no MCMC was judged."""
        return self._results.verdict

    @property
    def reason(self) -> str:
        """One sentence, for the first case that has the verdict."""
        return self._telling.reason

    @property
    def remedy(self) -> str | None:
        """What to do next, for the same case."""
        return self._telling.remedy.sentence if self._telling.remedy else None

    @property
    def unchecked(self) -> list[str]:
        """What no check looked at, in any case."""
        return list(dict.fromkeys(phrase for case in self._results.cases for phrase in case.unchecked))

    @property
    def blame(self) -> Blame | None:
        return self._telling.blame

    @property
    def basis(self) -> str | None:
        """The weakest that any case has: "exact", "weighted" or, with no reference, "invariance"."""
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
        case = self._only
        if case.exact and "solution" in case.exact.state:
            solution = StoredSolution.from_state(case.exact.state["solution"])
            derived: dict[str, Any] = {name: Derived.from_state(each.state) for name, each in case.derived.items()}
            solution.marginals = {**solution.marginals, **derived}
            solution.errors |= {name: each.error for name, each in derived.items()}
            solution.entry_errors = {
                **solution.entry_errors,
                **{name: each.error_parts for name, each in derived.items()},
            }
            return solution
        if case.exact and not case.exact.state:
            raise InputError("the truth that these draws were held against is not stored")
        return stored_posterior(case)

    def marginal(self, name: str) -> Any:
        """The distribution of one parameter or derived quantity, like a frozen SciPy distribution."""
        found = self._only.derived.get(name)
        return Derived.from_state(found.state) if found else self.posterior.marginal(name)

    def predictions(self) -> pd.DataFrame:
        """For each new row, the summaries of its expected value under `mean`, and of an observation under `new`."""
        return prediction_frame(self._only.predictions or [])

    def comparison(self) -> pd.DataFrame:
        """A row for each of the models that were set side by side."""
        return pd.DataFrame(
            [row.model_dump() for row in self._results.comparison], columns=list(Rival.model_fields)
        ).set_index("name")

    def best(self) -> pd.DataFrame:
        """A row for each group: its probability of being the greatest, and its expected loss."""
        rows = {label: each.model_dump(exclude={"state"}) for label, each in standings(self._results.cases).items()}
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def conflict_p(self) -> float | None:
        return self._only.prior_check.conflict_p if self._only.prior_check else None

    @property
    def cases(self) -> list[dict[str, Any]]:
        """The cases as results.json holds them."""
        return self.to_dict()["cases"]

    def to_dict(self) -> dict[str, Any]:
        """All that results.json holds."""
        return self._results.model_dump(mode="json")

    def summary(self) -> pd.DataFrame:
        """A row for each case and parameter: exact values, and those from MCMC under `mcmc_`. Or a plan's rows."""
        if plan := self._results.cases[0].plan:
            table = pd.DataFrame([row.model_dump(exclude={"is_true"}) for row in plan]).astype(float)
            return table[[key for key in table if key == "truth" or table[key].notna().any()]]
        rows = {}
        for case in self._results.cases:
            for name, exact in case.exact.parameters.items() if case.exact else ():
                sampled = case.mcmc.parameters.get(name) if case.mcmc else None
                rows[case.name, name] = exact.model_dump(exclude={"errors"}) | _mcmc_columns(sampled)
            for name, sampled in case.mcmc.parameters.items() if case.mcmc and not case.exact else ():
                rows[case.name, name] = _mcmc_columns(sampled)
        table = pd.DataFrame.from_dict(rows, orient="index")
        return table.droplevel(0) if rows and len(self._results.cases) == 1 else table

    def accuracy(self) -> pd.DataFrame:
        """The draws' realised errors, a row for each case and entry; NaN where the true moment is missing.

        `mean_error` is in posterior sds, `sd_error` is a share of the true sd, and `coverage` is the true probability
        of the draws' central 95% interval. `reference_error` is a weighted reference's own standard error, in sds.
        """
        columns, rows = ["mean_error", "sd_error", "coverage"], {}
        for case in self._results.cases:
            for name, sampled in case.mcmc.parameters.items() if case.mcmc and case.exact else ():
                true = case.exact.parameters.get(name) if case.exact else None
                own = {"reference_error": true.mcse_mean / true.sd} if true and true.mcse_mean and true.sd else {}
                rows[case.name, name] = {key: getattr(sampled, key) for key in columns} | own
        if not rows:
            raise InputError("realised errors need draws and a reference, and this result lacks one or the other")
        table = pd.DataFrame.from_dict(rows, orient="index").astype(float)
        return table.droplevel(0) if len(self._results.cases) == 1 else table

    def checks(self) -> pd.DataFrame:
        """Every check of every case."""
        return pd.DataFrame([{"case": case["name"], **check} for case in self.cases for check in case["checks"]])

    def findings(self) -> pd.DataFrame:
        """What was found about the prior and the fit; `flagged` marks the advice."""
        rows = [
            (case.name, finding.topic, finding.flagged, finding.sentence)
            for case in self._results.cases
            for finding in (case.prior_check.findings if case.prior_check else ())
        ]
        return pd.DataFrame(rows, columns=["case", "topic", "flagged", "sentence"])

    def plot(self) -> dict[str, Any]:
        """The report's figures by title, as Matplotlib figures. A notebook shows them all."""
        from conjcheck.reports.formats.canvas import Figures  # Matplotlib is slow to load

        return Figures({exhibit.name: exhibit.chart for exhibit in gallery.every_exhibit(self._results)})

    def save(self, folder: str | Path = "conjcheck-report", overwrite: bool = False, figures: bool = False) -> Path:
        """Writes the five report files, with `figures` an SVG file for each figure, and gives the path of report.html.

        A file that is not as conjcheck wrote it is replaced only with `overwrite`, and the table that was read never.
        """
        files.ReportFolder(Path(folder), overwrite, self._inputs, figures=figures).write(self._results)
        return Path(folder) / "report.html"

    def __getitem__(self, name: str) -> "Result":
        cases = self._results.cases
        by_name = {case.group: case for case in cases if case.group and not case.stage_of} | {c.name: c for c in cases}
        if name not in by_name:
            raise unknown("case", name, by_name)
        return Result(self._results.model_copy(update={"cases": [by_name[name]]}), self._inputs)

    def __bool__(self) -> bool:
        """False unless all that was judged agrees, so that `assert result` cannot pass by accident."""
        return self.verdict in (Verdict.AGREE, None)

    def __repr__(self) -> str:
        if len(self._results.cases) > 1:
            return f"<Result: {opening.headline(self._results)}>"
        case = self._telling
        lines = "\n".join([*case.outcome, *(finding.sentence for finding in case.flagged), *case.notes])
        return f"<Result: {self.verdict}. {lines}>" if self.verdict else f"<Result: {self.reason}>"

    def _repr_html_(self) -> str:
        return html.for_notebook(self._results)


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
