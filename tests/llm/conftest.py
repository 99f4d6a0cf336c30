from contextlib import ExitStack

import pytest

from tests.support.language_models import endpoint


@pytest.fixture(params=["function", "endpoint"])
def open_with(request, open_memory):
    """Opens a manager that reaches a scripted LLM in each of the two ways."""
    with ExitStack() as stack:

        def open_with(llm, **options):
            settings = stack.enter_context(endpoint(llm)) if request.param == "endpoint" else {"llm": llm}
            return stack.enter_context(open_memory(**settings | options))

        yield open_with
