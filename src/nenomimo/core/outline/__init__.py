"""The outline of one region, from prompts or from none."""
