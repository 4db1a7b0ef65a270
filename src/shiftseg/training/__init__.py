"""Fitting a rule to labelled images."""
