"""Calls to chat models, through litellm."""
