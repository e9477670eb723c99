"""What a turn knows of the people around it, and of what happened while they were away."""
