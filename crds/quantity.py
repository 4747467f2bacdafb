"""Kubernetes quantities, such as `500m` and `10Gi`."""

import re
from decimal import ROUND_UP, Context, Decimal
from functools import lru_cache

from pulumi_jupyter.crds.wording import shown

PATTERN = r"^([+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$"

_BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SUFFIXES = {power: suffix for suffix, power in _DECIMAL.items()}
_EXACT = Context(prec=1100)


def amount(value: str | int | float) -> Decimal:
    """The value in plain units: cores or bytes. Raises ValueError."""
    return _parse(str(value))[0]


def canonical(value: str | int | float) -> str:
    """The spelling that the API server stores, so that what we send never differs from what we read back."""
    number, suffix = _parse(str(value))
    digits, power = int(number.scaleb(9, _EXACT)), -9
    if not digits:
        return "0"
    if suffix.endswith("i") and abs(number) >= 1024 and number == int(number):
        step = max(step for step in range(len(_BINARY)) if int(number) % 1024**step == 0)
        return f"{int(number) // 1024**step}{_BINARY[step]}"
    while digits % 1000 == 0:
        digits, power = digits // 1000, power + 3
    if power and (power not in _SUFFIXES or suffix[-1:].isdigit()):
        return f"{digits}e{power}"
    return f"{digits}{_SUFFIXES[power]}"


@lru_cache(maxsize=1024)
def _parse(text: str) -> tuple[Decimal, str]:
    match = re.fullmatch(PATTERN, text.strip(" "))
    if not match:
        raise ValueError(
            f"{shown(text)} is not a quantity; write a number with an optional unit, as in 500m, 2 or 10Gi"
        )
    number, suffix = Decimal(match[1]), match[2] or ""
    if suffix.endswith("i"):
        number = _EXACT.multiply(number, 1024 ** _BINARY.index(suffix))
    else:
        number = number.scaleb(_DECIMAL[suffix] if suffix in _DECIMAL else int(suffix[1:]), _EXACT)
    if number.scaleb(9, _EXACT) != int(number.scaleb(9, _EXACT)):
        number = number.quantize(Decimal("1e-9"), ROUND_UP, _EXACT)  # Kubernetes keeps nothing finer
    return (Decimal(int(number)) if number == int(number) else number), suffix
