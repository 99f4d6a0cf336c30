"""The turn logic that every adapter shares. It sees only stored-form messages."""
