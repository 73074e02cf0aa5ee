"""Adding our layers to a model that is already trained."""
