"""What every layer uses: errors, the message type, secrets, logs and child processes."""
