"""Join discovery for data lakes, as a DataHub plugin."""
