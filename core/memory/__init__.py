"""What a bot knows: blocks, history, archive, people, and how each is erased."""
