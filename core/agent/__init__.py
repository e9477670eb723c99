"""The turn: build a prompt, ask the model, run its tools, commit."""
