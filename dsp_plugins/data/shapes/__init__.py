"""Single objects, from a cloud or a mesh to a network's input."""
