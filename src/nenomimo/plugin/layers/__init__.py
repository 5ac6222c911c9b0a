"""From volumes to layers and back."""
