"""When the agent takes a turn, and what happens in it."""
