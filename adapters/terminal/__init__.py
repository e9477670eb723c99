"""The command line: the operator's commands, and the chat and simulate surfaces."""
