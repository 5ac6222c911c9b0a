"""What the brain finder learns from."""
