"""Speed and size, against the project's targets."""
