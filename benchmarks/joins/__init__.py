"""Which joins a scan finds, and whether their figures hold."""
