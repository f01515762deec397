"""Graphs of joins without any table behind them."""

from datahub_joins.records.joins import Evidence, Join
from datahub_joins.records.specs import Key, spec_of


def reference(child, parent, confidence=0.95, column=None):
    keys = Key(child, (column or f"{parent}_id",)), Key(parent, ("id",))
    spec, seen = spec_of(keys), Evidence(100, 100, 10, 10, 100, 10)
    return Join(
        spec.id, *keys, "reference", "exact", confidence, 1.0, True, "many-to-one", 1.0, "", seen, spec
    )


def random_references(draw, tables, hubs=2):
    """Each table refers to one to three earlier ones, often to a hub."""
    return [
        reference(f"t{child}", f"t{parent}", draw.uniform(0.6, 1))
        for child in range(1, tables)
        for parent in {
            draw.randrange(min(child, draw.choice([hubs, tables, tables]))) for _ in range(draw.randint(1, 3))
        }
    ]
