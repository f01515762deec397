"""The frozen, typed records that cross package boundaries. They form no cycles, so the collector skips them."""
