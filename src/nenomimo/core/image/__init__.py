"""Arrays and where they lie: grids, volumes, windows, boxes, filters and morphology."""
