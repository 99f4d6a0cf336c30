"""Read-only views for the inspector. Only this package reaches behind the manager's public methods."""
