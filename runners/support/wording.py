"""Say a fact about an operator in words that a vendor's customer can read."""

import re

_RELATIONS = {"=": "", "!=": "other than ", ">": "above ", "<": "below "}
_QUALITIES = {  # if true, and if false; {} is an operand
    "dynamic": ("a dynamic shape", "static shapes"),
    "runtime_sizes": ("an axis or a size that is given at run time", "constant axes and sizes"),
    "empty": ("an empty tensor", "no empty tensor"),
    "quantized": ("quantized tensors", "unquantized tensors"),
    "broadcasts": ("broadcasting", "operands of one shape"),
    "same_scales": ("operands of one scale", "operands of different scales"),
    "constant": ("a constant {}", "{} given at run time"),
    "per_channel": ("a scale for each channel of {}", "at most one scale for {}"),
    "sparse": ("a sparse {}", "a dense {}"),
}
_NOUNS = {"output_type": "an output of type", "batch": "a batch of", "version": "operator version"}


def fact_in_words(name: str, test: bool | tuple[str, str]) -> str:
    """`test` is the fact's truth, or a relation and a value."""
    match = re.fullmatch(r"input(\d)_(.+)", name)
    operand, name = (f"input {match[1]}", match[2]) if match else ("", name)
    if isinstance(test, bool):
        return _QUALITIES.get(name, (f"{name} set", f"{name} not set"))[not test].format(operand)
    value = _RELATIONS[test[0]] + test[1]
    if operand and name == "type" and test[1] == "none":
        return operand if test[0] == "!=" else f"{operand} left out"
    return f"{operand} of {name} {value}" if operand else f"{_NOUNS.get(name, name)} {value}"
