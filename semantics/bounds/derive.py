"""Derive each output's bound by carrying errors through a model's operators."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from opgrid.flatmodel.arrays import DTYPES, Array, float_info, is_inexact, widen
from opgrid.flatmodel.model import Lattice, Model, Operator, Tensor
from opgrid.semantics.bound import Amount, Bound, coarsen
from . import elementwise, movement, normalizers, reductions, sums, transforms
from .error_model import ErrorModel, Node, Rounding, finite_size
from .rounding import activated, is_8_bit, rounds_one_way, unsaturated

_FAMILIES = (elementwise, movement, normalizers, reductions, sums, transforms)
ERROR_MODELS = {name: rule for family in _FAMILIES for name, rule in family.ERROR_MODELS.items()}

# Stands for "anything": finite, because infinity times a zero weight would be NaN.
_UNKNOWN = 1e30
# A float closer than this, in steps, to the middle of two lattice points may round either way.
_NEAR_A_TIE = 0.01

Trace = Mapping[int, Array]  # the main graph's tensors after one invocation, by index


class BoundError(Exception):
    """No sound bound exists for this case."""


class UnknownOperator(BoundError):
    """The model holds an operator that no rule covers."""


@dataclass(frozen=True, eq=False)
class _Error:
    """How far one tensor may differ between two correct implementations."""

    ulps: float = 0  # the last operator's relative error
    rounding: Amount = 0  # absolute error that scales with the float type's precision
    fixed: Amount = 0  # absolute error that does not: quantization and underflow
    terms: int = 1
    lattice: Lattice | None = None


def derive(
    model: Model, traces: Sequence[Trace], uncertain: Mapping[int, Amount] | None = None
) -> list[dict[str, Bound]]:
    """The bound of each output in each invocation.

    Without `uncertain` the bounds hold between two implementations of the model. With it they
    hold against exact arithmetic, where nothing is rounded to a lattice or saturates, and where
    the constants that it lists are known only to within the given amounts.
    """
    with np.errstate(all="ignore"):
        walks = _walks(model, traces, uncertain)
        bounds = [{name: w.bound(tensor) for name, tensor in model.outputs.items()} for w in walks]
        rounds = any(bound.scale and np.any(bound.steps) for b in bounds for bound in b.values())
        if (
            uncertain is None
            and rounds
            and any(is_8_bit(t.lattice) for t in model.main.tensors if t.constant is None)
        ):
            for own, walk in zip(bounds, _walks(model, traces, rounding_only=True), strict=True):
                for name, tensor in model.outputs.items():
                    own[name] = replace(own[name], settled=walk.settled(tensor, own[name]))
    return bounds


def _walks(
    model: Model,
    traces: Sequence[Trace],
    uncertain: Mapping[int, Amount] | None = None,
    rounding_only: bool = False,
) -> list["_Walk"]:
    variables: dict[int, _Error] = {}
    walks = [
        _Walk(model, trace, variables, uncertain is not None, rounding_only) for trace in traces
    ]
    for walk in walks:
        walk.errors.update({i: _Error(fixed=e) for i, e in (uncertain or {}).items()})
        for operator in model.main.operators:
            walk.visit(operator)
    return walks


@dataclass
class _Walk:
    model: Model
    trace: Trace
    variables: dict[int, _Error]  # by handle; outlives the invocation
    against_exact: bool
    rounding_only: bool  # kernels may differ only where correct roundings do
    errors: dict[int, _Error] = field(default_factory=dict)

    def visit(self, op: Operator) -> None:
        first = op.inputs[0] if op.inputs else None
        if op.name == "ASSIGN_VARIABLE" and first:
            self.variables[first.index] = self._absolute(op.inputs[1])
        for output in op.outputs:
            if op.name == "READ_VARIABLE" and first:
                self.errors[output.index] = self.variables.get(first.index, _Error())
            elif output.lattice or is_inexact(output.dtype):
                self.errors[output.index] = self._through(op, output)

    def bound(self, tensor: Tensor) -> Bound:
        error = self._error(tensor)
        shape = self._real(tensor).shape

        def stored(amount: Amount) -> Amount:
            full = np.where(np.isfinite(self._real(tensor)), np.broadcast_to(amount, shape), 0)
            if not np.isfinite(full).all():
                raise BoundError("the bound is not finite; narrow the inputs' domain")
            return full

        if lattice := error.lattice:
            span = lattice.limits[1] - lattice.limits[0] + 1
            steps = np.rint(stored(error.fixed) / lattice.scale)
            return Bound(
                # Dequantization rounds, and may do so before it subtracts the zero point.
                magnitude=0 if tensor.lattice else coarsen(lattice.scale.max() * span),
                steps=float(steps.max(initial=0)) if np.unique(steps).size < 2 else steps,
                scale=float(lattice.scale.max()),
                zero_point=int(lattice.zero_point.max()),
            )
        if not is_inexact(tensor.dtype):
            return Bound()
        return Bound(
            ulps=error.ulps,
            magnitude=coarsen(stored(error.rounding) / _epsilon(tensor)),
            floor=coarsen(stored(error.fixed)),
            terms=error.terms,
        )

    def settled(self, tensor: Tensor, bound: Bound) -> Array | None:
        """The elements that `bound` lets move, though no correct rounding moves them."""
        error = self._error(tensor)
        if not (error.lattice and is_8_bit(error.lattice)):
            return None
        fixed = np.equal(error.fixed, 0) & np.greater(bound.steps, 0)
        settled = np.asarray(fixed & unsaturated(self._real(tensor), error.lattice))
        return settled if settled.any() else None

    def _through(self, op: Operator, output: Tensor) -> _Error:
        source = op.inputs[0] if op.inputs else None
        if op.name == "DEQUANTIZE" and source:
            error = self._error(source)
            # Weights become ordinary floats; an activation stays on its lattice.
            return replace(error, lattice=None) if source.constant is not None else error
        if op.name == "QUANTIZE" and source and output.lattice:
            return self._quantized(source, output, output.lattice)
        rule = (
            _cast_model(source, output)
            if op.name == "CAST" and source
            else ERROR_MODELS.get(op.name)
        )
        if rule is None:
            raise UnknownOperator(
                f"no bound rule covers {op.name}; give the set a bound=within(...)"
            )
        node = Node([self._real(t) for t in op.inputs], self._real(output), op.options)
        incoming = [self._absolute(t) for t in op.inputs]
        rounding = _spread(rule, node, [error.rounding for error in incoming])
        fixed = _spread(rule, node, self._with_input_quantization(op, node, incoming))
        if output.lattice:
            moves = rule.rounding is None and all(
                _same_lattice(t.lattice, output.lattice) for t in op.inputs if t and t.lattice
            )
            own_steps = 0 if moves and not _clamps_at_a_tie(op, output.lattice) else 1
            error = self._in_steps(output, output.lattice, rounding + fixed, own_steps)
            if self.rounding_only and rule.exact:
                exact = activated(rule.exact(node), op.options)
                return self._where_roundings_differ(error, output, exact, rounding + fixed)
            return error
        if rule.rounding is None:
            terms = min((e.terms for e in incoming if np.any(e.rounding + e.fixed)), default=1)
            return _Error(0, rounding, fixed, terms)
        own = rule.rounding(node)
        _check_headroom(op, own, output)
        # Errors that came from earlier operators do not average out over this one's sum.
        inherited = not self.against_exact and any(np.any(error.rounding) for error in incoming)
        rounding = rounding + own.magnitude * _epsilon(output)
        return _Error(own.ulps, rounding, fixed, 1 if inherited else own.terms)

    def _with_input_quantization(
        self, op: Operator, node: Node, incoming: Sequence[_Error]
    ) -> list[Amount]:
        """A hybrid kernel rounds its float input to 8 bits: half a step in each implementation."""
        fixed = [error.fixed for error in incoming]
        place = sums.HYBRID_INPUT.get(op.name)
        if place is not None:
            data, weights = op.inputs[place], op.inputs[1]
            if data and weights and weights.lattice and not data.lattice:
                fixed[place] = fixed[place] + node.size(place).max(initial=0) / 127
        return fixed

    def _quantized(self, source: Tensor, output: Tensor, lattice: Lattice) -> _Error:
        incoming = self._absolute(source)
        error = incoming.rounding + incoming.fixed
        if source.lattice:  # int8 <-> uint8 keeps the scale and only shifts the zero point
            rescaled = not np.array_equal(source.lattice.scale, lattice.scale)
            moved = self._in_steps(output, lattice, error, int(rescaled))
            if self.rounding_only:
                return self._where_roundings_differ(moved, output, self._real(source), error)
            return moved
        position = lattice.position(self._real(source))
        offset = np.abs(position - np.rint(position))
        own = offset > (_NEAR_A_TIE if self.against_exact else 0.5 - _NEAR_A_TIE)
        clipped = np.abs(lattice.real(position) - self._real(source))
        if self.against_exact and not self._is_last(output):
            error = error + np.where(clipped > _NEAR_A_TIE * lattice.scale, clipped, 0)
        return self._in_steps(output, lattice, error, own.astype(np.float64), saturates=False)

    def _in_steps(
        self, output: Tensor, lattice: Lattice, error: Amount, own: Amount, saturates: bool = True
    ) -> _Error:
        low, high = lattice.limits
        steps = np.minimum(own + np.ceil(np.nan_to_num(error / lattice.scale) - 1e-3), high - low)
        fixed = steps * lattice.scale
        if self.against_exact and saturates and np.any(own) and not self._is_last(output):
            integers = self.trace[output.index]
            # A range that starts at zero belongs to values that cannot go below it.
            saturated = (integers == high) | ((integers == low) & (lattice.zero_point != low))
            fixed = np.where(saturated, _UNKNOWN, fixed)
        return _Error(fixed=fixed, lattice=lattice)

    def _where_roundings_differ(
        self, error: _Error, output: Tensor, exact: Array, incoming: Amount
    ) -> _Error:
        integers = self.trace.get(output.index)
        if integers is None or not (output.lattice and is_8_bit(output.lattice)):
            return error
        if exact.shape != integers.shape:  # the reference kernel is wrong, and will be disputed
            return error
        settled = rounds_one_way(exact, incoming, integers, output.lattice)
        return replace(error, fixed=np.where(settled, 0, error.fixed))

    def _is_last(self, tensor: Tensor) -> bool:
        """Whether only exact steps follow, so that clamping the exact result mimics saturation."""
        for op in self.model.main.operators:
            if tensor in op.inputs:
                rule = ERROR_MODELS.get(op.name)
                exact = op.name in ("QUANTIZE", "DEQUANTIZE") or (rule and not rule.rounding)
                if not exact or not all(map(self._is_last, op.outputs)):
                    return False
        return True

    def _error(self, tensor: Tensor) -> _Error:
        error = self.errors.get(tensor.index, _Error())
        return replace(error, lattice=tensor.lattice) if tensor.lattice else error

    def _absolute(self, tensor: Tensor | None) -> _Error:
        """A tensor's error as the next operator meets it."""
        if tensor is None:
            return _Error()
        error = self._error(tensor)
        if not is_inexact(tensor.dtype) or not (error.ulps or np.any(error.rounding)):
            return error
        size = finite_size(self._real(tensor))
        tiny = float(float_info(tensor.dtype).tiny)
        return _Error(
            rounding=error.rounding + error.ulps * _epsilon(tensor) * size,
            fixed=error.fixed + np.where(size < tiny / _epsilon(tensor), tiny, 0),
            terms=error.terms,
        )

    def _real(self, tensor: Tensor | None) -> Array:
        if tensor is None:
            return np.zeros(())
        values = tensor.constant if tensor.constant is not None else self.trace.get(tensor.index)
        if values is None:
            return np.zeros(tensor.shape if tensor.dtype in DTYPES else ())
        if tensor.dtype == "string":
            return np.zeros(values.shape)
        return tensor.lattice.real(values) if tensor.lattice else widen(values)


def _spread(rule: ErrorModel, node: Node, errors: Sequence[Amount]) -> Amount:
    if not any(np.any(error) for error in errors):
        return 0
    pairs = zip(errors, node.inputs, strict=True)
    return rule.spread(node, [np.broadcast_to(error, x.shape) for error, x in pairs])


def _cast_model(source: Tensor, output: Tensor) -> ErrorModel:
    """A cast is exact where the target holds every value of the source, and rounds elsewhere."""
    if is_inexact(source.dtype):
        exact = _epsilon(output) < _epsilon(source) or output.dtype == source.dtype
    else:
        exact = source.dtype == "bool" or np.iinfo(source.dtype).max * _epsilon(output) <= 2
    rounding: Callable[[Node], Rounding] | None = None if exact else lambda node: Rounding(1)
    return ErrorModel(lambda node, errors: errors[0], rounding)


def _check_headroom(op: Operator, own: Rounding, output: Tensor) -> None:
    """Past a quarter of the type's range, some correct order of summation overflows."""
    largest = float(float_info(output.dtype).max)
    if own.terms > 1 and np.max(own.magnitude, initial=0) / own.terms > largest / 4:
        raise BoundError(f"{op.name} may overflow part-way; narrow the inputs' domain")


def _clamps_at_a_tie(op: Operator, lattice: Lattice) -> bool:
    """A range of exactly -1 to 1 puts its ends half-way between two steps."""
    if not (op.name.startswith("RELU") or getattr(op.options, "fusedActivationFunction", 0) > 1):
        return False
    ends = np.array([1, 6]) / lattice.scale.max()
    return bool(np.any(np.abs(ends % 1 - 0.5) < _NEAR_A_TIE))


def _same_lattice(first: Lattice, second: Lattice) -> bool:
    return np.array_equal(first.scale, second.scale) and np.array_equal(
        first.zero_point, second.zero_point
    )


def _epsilon(tensor: Tensor) -> float:
    return float(float_info(tensor.dtype).eps)
