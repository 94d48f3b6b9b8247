"""Scoring predictions against labels. It needs no torch."""
