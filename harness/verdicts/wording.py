"""Numbers as text, rounded against the claim that they support."""

import math
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal


def _rounded(value: float, digits: int, rounding: str) -> Decimal:
    return Context(digits, rounding).create_decimal(f"{value:.12g}")


def round_down(value: float, digits: int) -> float:
    return float(_rounded(value, digits, ROUND_FLOOR))


def number(value: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """Three significant digits."""
    rounded = _rounded(value, 3, rounding)
    if not rounded:
        return "0"
    return f"{rounded:,.{max(0, 2 - rounded.adjusted())}f}" if rounded.adjusted() >= -5 else f"{rounded:.2e}"


def times(speed_up: float) -> str:
    return number(speed_up, ROUND_FLOOR) + "x"


def percent(rate: float) -> str:
    return number(100 * rate) + "%"


def interval(low: float, high: float) -> str:
    return f"[{number(low, ROUND_FLOOR)}, {number(high, ROUND_CEILING)}]"


def percent_interval(low: float, high: float) -> str:
    return f"[{number(100 * low, ROUND_FLOOR)}%, {number(100 * high, ROUND_CEILING)}%]"


def p_value(log10_p: float) -> str:
    """Two digits, rounded up, however far below the smallest float."""
    exponent = math.floor(log10_p)
    p = _rounded(10 ** (log10_p - exponent), 2, ROUND_CEILING).scaleb(exponent, Context(Emin=MIN_EMIN, Emax=MAX_EMAX))
    return f"{p.normalize():f}" if exponent >= -3 else f"{p:.1e}"


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
