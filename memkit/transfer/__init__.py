"""Moving data: exports, and imports of exports and of other products' chats."""
