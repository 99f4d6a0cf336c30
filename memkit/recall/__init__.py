"""The long-term tier's read side: which facts, if any, a message needs."""
