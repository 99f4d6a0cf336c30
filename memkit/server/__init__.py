"""The HTTP API and the inspector. They need the `server` extra."""

from ..errors import import_extra

for _module in ("fastapi", "uvicorn", "prometheus_client"):
    import_extra(_module, "server")
