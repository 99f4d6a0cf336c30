"""Two loads that a store must survive, on SQLite and on PostgreSQL."""
