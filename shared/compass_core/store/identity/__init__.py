"""Organizations, workspaces, and who may enter them."""
