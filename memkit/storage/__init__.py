"""SQL storage, the only record. Each module holds the queries for one kind of row."""
