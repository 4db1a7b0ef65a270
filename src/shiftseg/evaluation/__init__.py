"""Scoring methods against data sets of labelled images."""
