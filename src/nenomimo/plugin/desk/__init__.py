"""What all docks of one viewer share: the case in view, the label scheme, and unsaved work."""
