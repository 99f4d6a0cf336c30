"""Embedding models, and the small learned heads that read their vectors."""
