"""Tissue classes: the path from an image to a result, and what all models share."""
