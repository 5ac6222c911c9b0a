"""Files to volumes and back, a module a format."""
