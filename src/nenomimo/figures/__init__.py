"""Plots and pictures, for the docks and the reports alike."""
