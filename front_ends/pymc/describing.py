"""What a PyMC model says of itself: its priors, its data and its structure."""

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
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors
from pytensor.printing import debugprint
from pytensor.scalar import Reciprocal
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.type import TensorType

from conjcheck.mcmc_models.compile.program import plain
from conjcheck.mcmc_models.tensors import Tensor

_PRODUCT = re.compile("Mul|Dot")
_UNSCALABLE = ("flat", "half_flat", "uniform", "discrete_uniform")


class Description(NamedTuple):
    # "Normal(0, 5)" and so on, by free variable; and the same of the observed ones and the Potentials.
    priors: dict[str, str]
    likelihoods: dict[str, str]
    observations: dict[str, np.ndarray]


def _function_of(match: re.Match[str]) -> str:
    *others, last = sorted(match[1].split(", "))
    return f"a function of {', '.join(others)}{' and ' * bool(others)}{last}"


def _is_random(tensor: Tensor) -> bool:
    return bool(tensor.owner) and isinstance(tensor.owner.op, MeasurableOp) and isinstance(tensor.type, TensorType)


def _folded(tensor: Tensor) -> Tensor:
    """One number, if that is all that it holds."""
    if not isinstance(tensor.type, TensorType) or any(map(_is_random, ancestors([tensor]))):
        return tensor
    values = np.unique(_values(tensor))
    return pt.constant(values[0]) if len(values) == 1 else tensor


def _as_written(variable: Tensor) -> Tensor:
    """For printing only. PyTensor holds a scale where PyMC's users state a rate, and PyMC works out no constant."""
    node = variable.owner
    inputs = [_as_written(each) if _is_random(each) and not each.name else each for each in node.inputs]
    if isinstance(node.op, RandomVariable):
        if node.op.name in ("exponential", "gamma"):
            scale = inputs[-1]
            while scale.owner and isinstance(scale.owner.op, DimShuffle):
                scale = scale.owner.inputs[0]
            is_inverse = isinstance(getattr(scale.owner and scale.owner.op, "scalar_op", None), Reciprocal)
            inputs[-1] = scale.owner.inputs[0] if is_inverse else pt.reciprocal(scale)
        inputs = list(map(_folded, inputs))
    return Apply(node.op, inputs, [each.clone() for each in node.outputs]).outputs[variable.index]


def _law(variable: Tensor) -> str:
    try:
        printed = pm.printing.str_for_dist(_as_written(variable)).split("~", 1)[-1].strip()
    except Exception:  # PyMC's printer does not know every distribution, and a label is not worth the case
        return type(variable.owner.op).__name__.removesuffix("RV").lstrip("_")
    # For a paper: not PyMC's marks for what it does not print, nor its private names.
    printed = re.sub(r"<constant>|<shared>|\bf\(\)", "known values", printed)
    printed = re.sub(r"\bf\(([^()]+)\)", _function_of, printed)
    return re.sub(r"(?i)\b_lkjcholeskycov\w*", "LKJCholeskyCov", printed).lstrip("_")


def _standardised_effects(model: pm.Model) -> set[str]:
    """Vectors on the whole line that are multiplied by another parameter, as z is in mu + tau * z."""
    free = model.free_RVs

    def parameters(tensor: Tensor) -> set[Tensor]:
        return {node for node in ancestors([tensor], blockers=free) if node in free}

    found = set()
    for tensor in ancestors([*model.basic_RVs, *model.potentials]):
        op = tensor.owner and tensor.owner.op
        if not _PRODUCT.fullmatch(type(getattr(op, "scalar_op", getattr(op, "core_op", op))).__name__):
            continue
        factors = [own for own in map(parameters, tensor.owner.inputs) if own]
        for (rv,) in (own for own in factors if len(own) == 1 and any(own != other for other in factors)):
            if rv.ndim and getattr(model.rvs_to_transforms[rv], "name", "zerosum") == "zerosum":
                found.add(rv.name)
    return found


def _values(tensor: Tensor) -> np.ndarray:
    if isinstance(tensor, Constant | SharedVariable):
        return np.asarray(tensor.data if isinstance(tensor, Constant) else tensor.get_value())
    return plain(tensor).eval(mode="FAST_COMPILE")


def _laws(variables: Sequence[Tensor]) -> dict[str, str]:
    return {variable.name: _law(variable) for variable in variables}


def observations(model: pm.Model) -> dict[str, np.ndarray]:
    return {rv.name: _values(model.rvs_to_values[rv]) for rv in model.observed_RVs}


def describe_model(model: pm.Model) -> Description:
    return Description(
        _laws(model.free_RVs),
        _laws(model.observed_RVs) | {term.name: "Potential" for term in model.potentials},
        {name: np.atleast_1d(values).astype(float) for name, values in observations(model).items()},
    )


def unscalable_priors(model: pm.Model) -> set[str]:
    """Free variables that are not a belief to vary: flat ones, and the standardised effects of a non-centred model."""
    flat = {rv.name for rv in model.free_RVs if getattr(rv.owner.op, "name", None) in _UNSCALABLE}
    return flat | _standardised_effects(model)


def graph_digest(model: pm.Model) -> str | None:
    """Changes with the model's density, Deterministics, data or labels. None if an Op is Python that it cannot see."""
    outputs = [model.logp(), *model.replace_rvs_by_values([*model.free_RVs, *model.deterministics])]
    # Without the addresses of objects, which differ from run to run.
    printed = re.sub(r"0x[0-9a-fA-F]+", "", debugprint(outputs, file="str"))
    digest = hashlib.sha256(repr([printed, model.coords, model.named_vars_to_dims]).encode())
    graphs = [outputs]
    for node in (node for graph in graphs for node in ancestors(graph)):
        if node.owner is None:
            if isinstance(node, Constant | SharedVariable) and not isinstance(node.type, RandomType):
                digest.update(pickle.dumps(node.data if isinstance(node, Constant) else node.get_value()))
            continue
        op = getattr(node.owner.op, "core_op", node.owner.op)
        home = type(getattr(op, "scalar_op", op)).__module__.partition(".")[0]
        if isinstance(op, FromFunctionOp) or home not in ("pytensor", "pymc"):
            return None
        if isinstance(op, HasInnerGraph):
            graphs.append(list(op.inner_outputs))
    return digest.hexdigest()


def prior_draws(model: pm.Model, name: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Of a variable whose prior depends on no other."""
    return pm.draw(change_dist_size(model[name], (count,), expand=True), random_seed=rng, mode="FAST_COMPILE")
