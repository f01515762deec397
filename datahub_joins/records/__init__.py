"""The frozen, typed records that cross package boundaries."""
