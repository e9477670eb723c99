"""The schema and loader of the operator's YAML."""
