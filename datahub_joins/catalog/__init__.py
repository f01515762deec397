"""The DataHub source and transformer, and reconciling joins with a server."""
