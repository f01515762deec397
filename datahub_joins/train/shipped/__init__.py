"""Rebuild the shipped models from a folder of labelled lakes: python -m datahub_joins.train.shipped DATA."""
