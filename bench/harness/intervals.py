"""Confidence intervals for the mean of independent measurements."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

# Student's t for 95%, by the degrees of freedom. Between two entries the earlier one is used, which errs wide.
STUDENT = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 7: 2.36, 11: 2.20, 15: 2.13, 30: 2.04, 100: 1.98}


def with_interval(values: Sequence[float], digits: int, scale: float = 1) -> str:
    """Returns the mean, and the half-width of its 95% confidence interval."""
    quantile = STUDENT[max(freedom for freedom in STUDENT if freedom < len(values))]
    margin = quantile * statistics.stdev(values) / len(values) ** 0.5
    return f"{statistics.fmean(values) * scale:+.{digits}f} ± {margin * scale:.{digits}f}"


def percent(values: Sequence[float], digits: int = 2) -> str:
    return with_interval(values, digits, 100) + "%"
