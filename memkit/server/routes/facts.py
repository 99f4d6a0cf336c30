"""A user's long-term facts."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from ...facts.fact import Fact
from ...limits import MAX_FACT_CHARS
from ..wire import MAX_PAGE, AboutUser, Body, Id, Limit, Memory, Moment, Offset, Page, page

router = APIRouter(tags=["facts"])

Text = Annotated[str, Field(min_length=1, max_length=MAX_FACT_CHARS)]


class NewFact(AboutUser):
    text: Text
    pinned: bool = False
    """A pinned fact is in every prompt."""
    expires_at: Moment | None = None


class FactChanges(Body):
    """What is left out stays as it is."""

    text: Text | None = None
    pinned: bool | None = None
    expires_at: Moment | None = None
    """Null removes the expiry."""


class Search(AboutUser):
    query: Text
    limit: int = Field(default=20, ge=1, le=MAX_PAGE)


@router.get("/facts")
def list_facts(
    user_id: Id,
    memory: Memory,
    include_replaced: bool = False,
    order: Literal["oldest", "newest"] = "oldest",
    offset: Offset = 0,
    limit: Limit = 100,
) -> Page[Fact]:
    """A page of a user's facts. Never forgotten ones."""
    facts = memory.facts(user_id=user_id, include_replaced=include_replaced)
    return page(facts[::-1] if order == "newest" else facts, offset, limit)


@router.post("/facts", status_code=201)
def add_fact(body: NewFact, memory: Memory) -> Fact:
    """Add a fact word for word. Adding the same text again returns the fact that holds it."""
    return memory.remember(**dict(body))


@router.post("/search")
def search_facts(body: Search, memory: Memory) -> Page[Fact]:
    """The current facts closest to a query, best first. It is a POST to keep the query out of proxies' logs."""
    return page(memory.search(**dict(body)))


@router.get("/facts/{fact_id}")
def read_fact(fact_id: Id, user_id: Id, memory: Memory) -> Fact:
    """One fact, current or replaced."""
    return memory.fact(fact_id, user_id=user_id)


@router.patch("/facts/{fact_id}")
def edit_fact(fact_id: Id, user_id: Id, changes: FactChanges, memory: Memory) -> Fact:
    """Change a fact's text, pin or expiry."""
    return memory.edit(fact_id, user_id=user_id, **changes.model_dump(exclude_unset=True))


@router.delete("/facts/{fact_id}", status_code=204)
def forget_fact(fact_id: Id, user_id: Id, memory: Memory) -> None:
    """Delete one fact for good."""
    memory.forget(fact_id, user_id=user_id)


@router.post("/facts/{fact_id}/restore")
def restore_fact(fact_id: Id, user_id: Id, memory: Memory) -> Fact:
    """Make a replaced fact current again, or undo a forgetting that was asked for in chat."""
    return memory.restore(fact_id, user_id=user_id)
