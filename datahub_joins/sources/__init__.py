"""What the pipeline needs of any place that holds tables."""
