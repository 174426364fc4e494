"""One file or folder a check, named after it. `sdk` and `shared` are not checks."""
