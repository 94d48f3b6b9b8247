"""Naming the class of each sample."""
