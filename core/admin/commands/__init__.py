"""Chat commands for people and owners, handled in code and never by the model."""
