"""What a PyMC model says of itself: its distributions in words, its data, its priors, and a digest of its graph."""

import hashlib
import pickle
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import MeasurableOp
from pytensor.compile import SharedVariable
from pytensor.compile.ops import FromFunctionOp
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.op import HasInnerGraph, Op
from pytensor.graph.traversal import ancestors
from pytensor.printing import debugprint
from pytensor.scalar import Reciprocal
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.type import TensorType

from conjcheck.analytic.core.phrases import listed
from conjcheck.mcmc_models.compile.program import plain
from conjcheck.mcmc_models.tensors import Tensor

# PyTensor holds a scale for these, where PyMC's users state a rate.
_FAMILIES_WITH_RATE = ("exponential", "gamma")


class Description(NamedTuple):
    # Text such as "Normal(0, 5)", by free variable.
    priors: dict[str, str]
    # The same for the observed variables and the Potentials.
    likelihoods: dict[str, str]
    observations: dict[str, np.ndarray]


def describe_model(model: pm.Model) -> Description:
    priors = _distribution_texts(model.free_RVs)
    likelihoods = _distribution_texts(model.observed_RVs) | {term.name: "Potential" for term in model.potentials}
    data = {name: np.atleast_1d(values).astype(float) for name, values in observations(model).items()}
    return Description(priors, likelihoods, data)


def observations(model: pm.Model) -> dict[str, np.ndarray]:
    """The data, by observed variable."""
    return {rv.name: _evaluate(model.rvs_to_values[rv]) for rv in model.observed_RVs}


def _evaluate(tensor: Tensor) -> np.ndarray:
    if isinstance(tensor, Constant):
        return np.asarray(tensor.data)
    if isinstance(tensor, SharedVariable):
        return np.asarray(tensor.get_value())
    return plain(tensor).eval(mode="FAST_COMPILE")


# Distributions in words.


def _distribution_texts(variables: Sequence[Tensor]) -> dict[str, str]:
    return {variable.name: _distribution_text(variable) for variable in variables}


def _distribution_text(variable: Tensor) -> str:
    """A variable's distribution as a paper would state it, such as "Normal(0, 5)"."""
    try:
        text = pm.printing.str_for_dist(_printable(variable)).split("~", 1)[-1].strip()
    except Exception:  # PyMC's printer does not know every distribution, and a label is not worth failing for
        return type(variable.owner.op).__name__.removesuffix("RV").lstrip("_")
    # PyMC's marks for what it does not print, and its private names, mean nothing to a reader.
    text = re.sub(r"<constant>|<shared>|\bf\(\)", "known values", text)
    text = re.sub(r"\bf\(([^()]+)\)", _function_text, text)
    return re.sub(r"(?i)\b_lkjcholeskycov\w*", "LKJCholeskyCov", text).lstrip("_")


def _function_text(match: re.Match[str]) -> str:
    """Words for PyMC's "f(a, b)"."""
    arguments = sorted(match[1].split(", "))
    return f"a function of {listed(arguments)}"


def _printable(variable: Tensor) -> Tensor:
    """A copy of a random variable, fit only for printing, with rates for scales and with its constants worked out."""
    node = variable.owner
    inputs = []
    for tensor in node.inputs:
        is_unnamed_distribution = _is_random(tensor) and not tensor.name
        inputs.append(_printable(tensor) if is_unnamed_distribution else tensor)
    if isinstance(node.op, RandomVariable):
        if node.op.name in _FAMILIES_WITH_RATE:
            inputs[-1] = _rate_of(inputs[-1])
        inputs = [_fold_constant(tensor) for tensor in inputs]
    outputs = [output.clone() for output in node.outputs]
    return Apply(node.op, inputs, outputs).outputs[variable.index]


def _rate_of(scale: Tensor) -> Tensor:
    """The reciprocal of a scale. If the scale was made from a rate, this is that very tensor."""
    while scale.owner and isinstance(scale.owner.op, DimShuffle):
        scale = scale.owner.inputs[0]
    if scale.owner and isinstance(getattr(scale.owner.op, "scalar_op", None), Reciprocal):
        return scale.owner.inputs[0]
    return pt.reciprocal(scale)


def _fold_constant(tensor: Tensor) -> Tensor:
    """One number, if the tensor is not random and all its entries are equal; otherwise the tensor itself."""
    if not isinstance(tensor.type, TensorType) or any(map(_is_random, ancestors([tensor]))):
        return tensor
    values = np.unique(_evaluate(tensor))
    return pt.constant(values[0]) if len(values) == 1 else tensor


def _is_random(tensor: Tensor) -> bool:
    return bool(tensor.owner) and isinstance(tensor.owner.op, MeasurableOp) and isinstance(tensor.type, TensorType)


# Priors.


def prior_draws(model: pm.Model, name: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws, shaped (draw, ...), of a variable whose prior depends on no other."""
    return pm.draw(change_dist_size(model[name], (count,), expand=True), random_seed=rng, mode="FAST_COMPILE")


# The digest.


def graph_digest(model: pm.Model) -> str | None:
    """A hash that changes with the model's density, Deterministics, data or labels.

    It is None if the graph calls Python code of the user's, in which a change would go unseen.
    """
    outputs = [model.logp(), *model.replace_rvs_by_values([*model.free_RVs, *model.deterministics])]
    # The addresses of objects differ from run to run.
    printed = re.sub(r"0x[0-9a-fA-F]+", "", debugprint(outputs, file="str"))
    digest = hashlib.sha256(repr([printed, model.coords, model.named_vars_to_dims]).encode())
    graphs = [outputs]
    while graphs:
        for tensor in ancestors(graphs.pop(0)):
            if tensor.owner is None:
                digest.update(_stored_bytes(tensor))
                continue
            op = getattr(tensor.owner.op, "core_op", tensor.owner.op)
            if _is_users_code(op):
                return None
            if isinstance(op, HasInnerGraph):
                graphs.append(list(op.inner_outputs))
    return digest.hexdigest()


def _stored_bytes(leaf: Tensor) -> bytes:
    """The value that a leaf of the graph holds. An input holds none, and a random generator's is left out."""
    if isinstance(leaf.type, RandomType):
        return b""
    if isinstance(leaf, Constant):
        return pickle.dumps(leaf.data)
    if isinstance(leaf, SharedVariable):
        return pickle.dumps(leaf.get_value())
    return b""


def _is_users_code(op: Op) -> bool:
    package = type(getattr(op, "scalar_op", op)).__module__.partition(".")[0]
    return isinstance(op, FromFunctionOp) or package not in ("pytensor", "pymc")
