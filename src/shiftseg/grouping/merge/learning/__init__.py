"""Fitting a merge model to labelled images."""
