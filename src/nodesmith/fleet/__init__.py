"""What spans the areas: the settings file and the operator that runs them all."""
