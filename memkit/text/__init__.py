"""Plain text handling that both tiers share. Every scanner here takes time linear in its input."""
