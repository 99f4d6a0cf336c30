"""The long-term tier's write side: from messages to facts, and their upkeep."""
