"""The session tier: one conversation's transcript, summary and scratch state."""
