"""Read from and write to a DataHub server."""
