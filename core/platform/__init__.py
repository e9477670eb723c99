"""The interface that adapters implement, and the helpers that they share."""
