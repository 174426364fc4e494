"""YAML and JSON documents that know their lines."""
