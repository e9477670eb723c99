"""Score the replies of three bots on our own stories."""
