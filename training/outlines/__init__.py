"""What the outliner learns from."""
