"""Turns Python's values into the protocol's: durations, a job's options, and what JSON can hold."""

import json
import math
import re
from datetime import datetime, timedelta
from typing import Any

Map = dict[str, Any]
Duration = str | float | timedelta
"""Text such as "1h30m", a number of seconds, or a timedelta."""

UNITS_MS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
TERM = r"([0-9]+(?:\.[0-9]+)?) *(ms|[wdhms]) *"
DURATION_OPTIONS = ("timeout", "delay", "backoff_delay", "expires", "debounce")

BYTES_MAX, DEPTH_MAX = 1 << 20, 24
RESULT_VALUES_MAX, PARAMS_VALUES_MAX = 15_000, 150_000


def milliseconds(duration: Duration) -> int:
    if isinstance(duration, str):
        text = duration.strip().lower()
        if not re.fullmatch(f"(?:{TERM})+", text):
            raise ValueError(f"{duration!r} is not a duration; give a number and a unit, as in "
                             "500ms, 90s, 1h30m or 7d")
        total = sum(float(number) * UNITS_MS[unit] for number, unit in re.findall(TERM, text))
    elif isinstance(duration, timedelta):
        total = duration.total_seconds() * 1000
    else:
        total = duration * 1000
    if not 0 <= total < math.inf:
        raise ValueError(f"{duration!r} is not a duration; it must be finite and not negative")
    return max(round(total), 1) if total else 0  # 0 can mean "no limit"


def optional_ms(duration: Duration | None) -> int | None:
    return None if duration is None else milliseconds(duration)


def job_options(options: Map) -> Map:
    """The keys of the protocol's submit.  The supervisor checks their names and values."""
    keys: Map = {}
    for key, value in options.items():
        if key in DURATION_OPTIONS:
            keys[f"{key}_ms"] = 0 if (key, value) == ("timeout", "none") else optional_ms(value)
        elif isinstance(value, datetime):
            if value.utcoffset() is None:
                raise ValueError(f"{key} has no time zone; give it a tzinfo, or use .astimezone()")
            keys[key] = value.isoformat()
        else:
            keys[key] = value
    return keys


def job_spec(name: str, params: Any, options: Map) -> Map:
    spec = job_options(options) | {"name": name, "params": params}
    return {key: value for key, value in spec.items() if value is not None}


def as_json(value: Any, what: str, values_max: int = PARAMS_VALUES_MAX) -> str:
    """A value that the supervisor could not take must fail here, where it can be explained."""
    def count(item: Any, depth: int) -> int:
        if isinstance(item, int) and not -2**63 <= item < 2**63:
            raise ValueError(f"{what} holds an integer of over 63 bits; give it as text")
        if not isinstance(item, (dict, list, tuple)):
            return 1
        if depth == DEPTH_MAX:
            raise ValueError(f"{what} is nested over {DEPTH_MAX} deep; flatten it")
        members = item.values() if isinstance(item, dict) else item
        return 1 + sum(count(member, depth + 1) for member in members)

    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        size = len(text.encode())
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{what} cannot be JSON: {error}") from None
    if size > BYTES_MAX or count(value, 0) > values_max:
        raise ValueError(f"{what} is over 1 MiB, or {values_max} values; "
                         "keep large data elsewhere and pass its address")
    return text


def checked_result(result: Any) -> Any:
    return None if result is None else json.loads(as_json(result, "the result", RESULT_VALUES_MAX))
