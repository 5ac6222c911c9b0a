"""The default model: denoising, a bias field, and partial volume."""
