"""One module for each group of commands. Each has an `app`, and imports the library only when a command runs."""
