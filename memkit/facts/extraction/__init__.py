"""Finds facts and requests to forget in what users said, locally or with an LLM."""
