"""Counts and confidences as people read them."""

import math


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def confidence_in_words(confidence: float) -> str:
    """Rounded down, so that a join shown as 0.99 passes a filter at 0.99, and only certainty reads 1.00."""
    return f"{math.floor(round(confidence * 100, 6)) / 100:.2f}"
