"""The Planes dock."""
