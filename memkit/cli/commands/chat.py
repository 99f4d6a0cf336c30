"""`memkit chat`."""

from typing import Annotated

import typer

from ..common import DEFAULT_DB, Db, User, open_store

app = typer.Typer()


@app.command()
def chat(
    user: User,
    model: Annotated[str, typer.Option("--model", "-m", help="The model's name at the endpoint.")],
    base_url: Annotated[str, typer.Option(envvar="OPENAI_BASE_URL", help="Such as http://localhost:11434/v1.")],
    api_key: Annotated[str | None, typer.Option(envvar="OPENAI_API_KEY", help="If the endpoint needs one.")] = None,
    session: Annotated[str | None, typer.Option("--session", "-s", help="Default: a new session.")] = None,
    system: Annotated[str | None, typer.Option(help="The system text.")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Chat with any OpenAI-compatible endpoint, and see what memory adds to each turn."""
    from ..chatting import Chat
    from ..endpoint import Endpoint

    with Endpoint(base_url, model, api_key) as endpoint, open_store(db, create=True) as memory:
        Chat(memory, endpoint, user, session, system).run()
