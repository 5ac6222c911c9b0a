"""Figures about labels."""
