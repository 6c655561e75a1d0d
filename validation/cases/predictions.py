"""The posterior's predictions at new rows.

Each row has two parts: "mean" is its expected value, and "new" is a new observation there.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Params, Variable
from conjcheck.analytic.derived import Derived, batches, of_draws
from conjcheck.analytic.reference import Extension, Reference
from conjcheck.front_ends.rows import Predictor
from conjcheck.validation.results.analysis import predicted_name
from conjcheck.validation.results.estimates import errors_of
from conjcheck.validation.results.records.analyses import Estimate, Prediction

# The most rows whose predictions are tested. More would only repeat the parameters' own tests, and blunt them.
JUDGED_ROWS = 20
_PARTS = ("mean", "new")


def predicted(reference: Reference, predictor: Predictor, rng: np.random.Generator) -> Extension:
    """The predictions as further quantities of the reference: their distributions, and their values at any draws."""
    variables = [variable for variable in reference.variables if variable.name in predictor.needs]
    seed = int(rng.integers(2**63))
    laws = _laws(reference, predictor, variables, rng)

    def values(params: Params) -> dict[str, Array]:
        # The same noise each time, so that draws which barely differ give values that barely differ.
        try:
            return _draw(predictor, variables, params, np.random.default_rng(seed))
        except ValueError:  # draws outside the support, which another check reports
            return {}

    return Extension(variables, laws, values)


def _draw(
    predictor: Predictor, variables: Sequence[Variable], params: Params, rng: np.random.Generator
) -> dict[str, Array]:
    """Each prediction at these draws, shaped like the draws' leading axes, such as (chain, draw)."""
    first_shape = np.shape(params[variables[0].name])
    leading_shape = first_shape[: len(first_shape) - len(variables[0].shape)]
    flat = {variable.name: np.reshape(params[variable.name], (-1, *variable.shape)) for variable in variables}
    with np.errstate(all="ignore"):
        values_by_part = dict(zip(_PARTS, predictor.draw(flat, rng), strict=True))
    predictions = {}
    for row in range(len(predictor.inputs)):
        for part, values in values_by_part.items():
            if values is not None:
                # Counts become floats.
                predictions[predicted_name(part, row + 1)] = values[:, row].reshape(leading_shape) * 1.0
    return predictions


def _laws(
    reference: Reference, predictor: Predictor, variables: Sequence[Variable], rng: np.random.Generator
) -> dict[str, Derived]:
    """Each prediction's distribution: the exact one where the predictor knows it, and otherwise that of draws."""
    row_count = len(predictor.inputs)
    exact_laws = [predictor.known(row) if predictor.known else (None, None) for row in range(row_count)]
    drawn = []
    if any(mean is None or new is None for mean, new in exact_laws):
        try:
            drawn = [_draw(predictor, variables, batch, rng) for batch in batches(reference, 2 * row_count, rng)]
        except ValueError as error:
            problem = f"the posterior allows values from which no data can be drawn ({error})"
            raise InputError(f"predict: {problem}") from None

    laws = {}
    for row in range(row_count):
        for part, exact_law in zip(_PARTS, exact_laws[row], strict=True):
            name = predicted_name(part, row + 1)
            if exact_law is not None:
                laws[name] = exact_law
            elif name in drawn[0]:
                values = np.concatenate([batch[name] for batch in drawn])
                if np.isnan(values).any():
                    raise InputError(f"predict: the {name} has no value in part of the posterior")
                has_moments = row not in predictor.heavy
                laws[name] = of_draws(values, reference.cdf_error(), [has_moments, has_moments])
    return laws


def prediction_records(predictor: Predictor, laws: Mapping[str, Derived]) -> list[Prediction]:
    """A record for each new row, from the distributions that `predicted` gave."""
    records = []
    for row, inputs in enumerate(predictor.inputs, 1):
        mean = laws.get(predicted_name("mean", row))
        new = laws[predicted_name("new", row)]
        probabilities = {label: float(new.pmf(score)) for label, score in predictor.levels.items()}
        record = Prediction(
            row=row,
            inputs=inputs,
            mean=None if mean is None else _estimate(mean),
            new=_estimate(new),
            new_groups=predictor.new_groups.get(row - 1, []),
            probabilities=probabilities or None,
        )
        records.append(record)
    return records


def _estimate(law: Derived) -> Estimate:
    return Estimate(**law.summary(), basis=law.basis, error=law.error, errors=errors_of(law, law.error_parts))


def prediction_frame(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """A table with a row for each prediction, and with columns in two levels, such as ("mean", "median")."""
    rows = {}
    for prediction in predictions:
        cells = {}
        for section in ("inputs", *_PARTS, "probabilities"):
            for key, value in dict(getattr(prediction, section) or {}).items():
                is_nested = section in _PARTS and key == "errors"
                if not is_nested:
                    cells[section, key] = value
        rows[prediction.row] = cells
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("row")
