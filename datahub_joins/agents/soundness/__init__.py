"""Whether the joins in a statement are sound. It is only read, and never run or quoted."""
