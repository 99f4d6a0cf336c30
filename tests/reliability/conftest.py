from tests.support.servers import chroma_url, postgres_url  # noqa: F401
from tests.support.stores import db  # noqa: F401
