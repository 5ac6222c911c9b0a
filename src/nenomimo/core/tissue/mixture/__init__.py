"""The models of the two papers: mixtures of a histogram, and spatial priors."""
