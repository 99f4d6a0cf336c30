"""Builds the messages that are sent to a model, within one token budget."""
