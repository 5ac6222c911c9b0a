"""Train the outliner's spatial prior on synthetic scenes. No real scan is used."""
