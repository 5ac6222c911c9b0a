"""A folder of patients as a list of work. Nothing here needs a viewer."""
