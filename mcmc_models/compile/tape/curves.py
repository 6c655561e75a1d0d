"""Recognises a step of a tape as a shifted and scaled exponential, sigmoid or error function.

PyMC writes a probit as 0.5 × erfc(−x / √2), and a survival probability as 1 − exp(−x). Once such a step is recognised,
its bounds are known, and its log can be taken in a form that does not round to -inf.
"""

from typing import NamedTuple

from conjcheck.mcmc_models.compile.tape.nodes import Node, take

# The greatest value of each function; for an exponential, the greatest that is a probability.
_HEIGHTS = {"Exp": 1, "Sigmoid": 1, "Erfc": 2}
# How many steps may lie between the function and the step that is recognised.
_DEPTH = 6


class AffineCurve(NamedTuple):
    """shift + scale × F(inner), where F is the function that `op` names: Exp, Sigmoid or Erfc."""

    op: str
    inner: Node
    shift: float = 0.0
    scale: float = 1.0

    @property
    def height(self) -> float:
        """The signed distance from the end at `shift` to the other end."""
        return self.scale * _HEIGHTS[self.op]

    def mapped(self, shift: float, scale: float) -> "AffineCurve":
        """Returns shift + scale × this curve."""
        return self._replace(shift=shift + scale * self.shift, scale=scale * self.scale)


def as_curve(node: Node, depth: int = _DEPTH) -> AffineCurve | None:
    """Returns the step as a curve, or None if it is not seen to be one."""
    if node.op == "Erf":
        return AffineCurve("Erfc", node.args[0], shift=1, scale=-1)
    if node.op in _HEIGHTS:
        return AffineCurve(node.op, node.args[0])
    if not depth or node.op not in ("take", "Neg", "Add", "Sub", "Mul", "TrueDiv"):
        return None
    varying = [arg for arg in node.args if not arg.is_constant]
    constants = [arg for arg in node.args if arg.is_constant]
    if len(varying) > 1 or any(arg.size > 1 or not arg.finite or arg.equals(0) for arg in constants):
        return None
    curve = as_curve(varying[0], depth - 1)
    if curve is None:
        return None
    if node.op == "take":
        return curve._replace(inner=take(curve.inner, node.data))
    if node.op == "Neg":
        return curve.mapped(shift=0, scale=-1)
    return _with_number(node.op, curve, float(constants[0].data[0]), is_curve_first=node.args[0] is varying[0])


def _with_number(op: str, curve: AffineCurve, number: float, *, is_curve_first: bool) -> AffineCurve | None:
    """Returns the result of an arithmetic op on a curve and a number, if that is a curve."""
    match op:
        case "Add":
            return curve.mapped(shift=number, scale=1)
        case "Sub" if is_curve_first:
            return curve.mapped(shift=-number, scale=1)
        case "Sub":
            return curve.mapped(shift=number, scale=-1)
        case "Mul":
            return curve.mapped(shift=0, scale=number)
        case "TrueDiv" if is_curve_first:
            return curve.mapped(shift=0, scale=1 / number)
    return None


def add_bounds_of_curve(node: Node) -> None:
    """Notes on a step what follows from the ends of an S-shaped curve, such as that a probit lies between 0 and 1."""
    curve = as_curve(node)
    if curve is None or curve.op == "Exp" or not curve.inner.finite:
        return
    ends = (curve.shift, curve.shift + curve.height)
    node.positive = node.positive or min(ends) >= 0
    node.below_one = max(ends) <= 1
    node.finite = True
