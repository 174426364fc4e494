"""The kinds of field that do not do what their authors think, for `ineffective-placement`."""
