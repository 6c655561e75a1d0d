"""The model at new rows: each one's expected value, and a new observation there."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.derived import Derived, batches, of_draws
from conjcheck.analytic.reference import Extension, Reference
from conjcheck.front_ends.rows import Predictor
from conjcheck.validation.results.analysis import predicted_name
from conjcheck.validation.results.estimates import errors_of
from conjcheck.validation.results.records.analyses import Estimate, Prediction

# More would only repeat what the parameters' own tests say, and blunt them.
JUDGED_ROWS = 20
_PARTS = ("mean", "new")


def predicted(reference: Reference, predictor: Predictor, rng: np.random.Generator) -> Extension:
    variables = [variable for variable in reference.variables if variable.name in predictor.needs]
    rows, seed = range(len(predictor.inputs)), int(rng.integers(2**63))

    def columns(params: Params, rng: np.random.Generator) -> dict[str, Array]:
        first = np.shape(params[variables[0].name])
        leading = first[: len(first) - len(variables[0].shape)]
        flat = {each.name: np.reshape(params[each.name], (-1, *each.shape)) for each in variables}
        with np.errstate(all="ignore"):
            drawn = [
                (part, each) for part, each in zip(_PARTS, predictor.draw(flat, rng), strict=True) if each is not None
            ]
        return {predicted_name(part, i + 1): each[:, i].reshape(leading) * 1.0 for i in rows for part, each in drawn}

    known = [predictor.known(i) if predictor.known else (None, None) for i in rows]
    found = {predicted_name(part, i + 1): law for i in rows for part, law in zip(_PARTS, known[i], strict=True)}
    try:
        pieces = [] if all(found.values()) else [columns(each, rng) for each in batches(reference, 2 * len(rows), rng)]
    except ValueError as error:
        raise InputError(f"predict: the posterior allows values from which no data can be drawn ({error})") from None
    for i, name in ((i, predicted_name(part, i + 1)) for i in rows for part in _PARTS):
        if found[name] is None and name in pieces[0]:
            if np.isnan(whole := np.concatenate([piece[name] for piece in pieces])).any():
                raise InputError(f"predict: the {name} has no value in part of the posterior")
            found[name] = of_draws(whole, reference.cdf_error(), [i not in predictor.heavy] * 2)

    def values(params: Params) -> dict[str, Array]:
        # The same noise each time, so that draws which barely differ give values that barely differ.
        try:
            return columns(params, np.random.default_rng(seed))
        except ValueError:  # draws outside the support, which another check reports
            return {}

    return Extension(variables, {name: law for name, law in found.items() if law}, values)


def prediction_records(predictor: Predictor, laws: Mapping[str, Derived]) -> list[Prediction]:
    found = []
    for row, inputs in enumerate(predictor.inputs, 1):
        own = {part: laws[name] for part in _PARTS if (name := predicted_name(part, row)) in laws}
        estimates = {
            part: Estimate(**law.summary(), basis=law.basis, error=law.error, errors=errors_of(law, law.error_parts))
            for part, law in own.items()
        }
        chances = {label: float(own["new"].pmf(value)) for label, value in predictor.levels.items()}
        groups = predictor.new_groups.get(row - 1, [])
        found.append(Prediction(row=row, inputs=inputs, **estimates, new_groups=groups, probabilities=chances or None))
    return found


def prediction_frame(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """With columns in two levels, such as ("mean", "median")."""
    parts = ("inputs", *_PARTS, "probabilities")
    rows = {
        each.row: {
            (part, key): value
            for part in parts
            for key, value in dict(getattr(each, part) or {}).items()
            if part not in _PARTS or key != "errors"
        }
        for each in predictions
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("row")
