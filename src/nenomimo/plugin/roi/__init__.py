"""The Extract ROI dock."""
