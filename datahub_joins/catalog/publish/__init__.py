"""Turn joins into pages and properties, and reconcile the catalog with them."""
