"""Adapters that add memkit to provider SDKs and agent frameworks, one module for each."""
