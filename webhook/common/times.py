"""Durations and moments, as Kubernetes writes them."""

import re
from datetime import UTC, date, datetime, timedelta

_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)([hms])", re.ASCII)
_SECONDS_BY_UNIT = {"h": 3600, "m": 60, "s": 1}


def parse_duration(text: str) -> timedelta:
    """Raises ValueError."""
    if not text or _PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration like 90s, 10m or 1h30m")
    seconds = sum(float(number) * _SECONDS_BY_UNIT[unit] for number, unit in _PART.findall(text))
    return timedelta(seconds=min(seconds, 10**13))


def parse_time(text: str) -> datetime | None:
    """None unless it is a time with its zone."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if time.tzinfo else None


def time_text(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def day_or_time(moment: date) -> str:
    return time_text(moment) if isinstance(moment, datetime) else moment.isoformat()
