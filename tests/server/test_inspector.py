"""The inspector's flows, in headless Chromium."""

import os
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from memkit.storage import facts, users
from memkit.storage.database import Database

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b> &amp; </script>'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")  # Playwright holds this thread's event loop, which other modules' tests need
def browser():
    program = shutil.which("chromium")
    if not program:
        absent = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        absent("Chromium is not installed: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def memory(open_memory, clock):
    clock.now = datetime.now(UTC)  # the browser works out the time left by its own clock
    return open_memory(max_turns=6)


@pytest.fixture
def visit(browser, api, token):
    """Opens a view. Afterwards, no script may have failed, and nothing may have been asked of another origin."""
    home, faults = str(api.base_url.join("/")), []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))

        def open_view(**place):
            page.goto(f"{home}#{urlencode({'token': token} | place)}")
            return page

        yield open_view
    assert faults == []


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).press("Enter")


def test_signing_in_refuses_a_wrong_token_and_keeps_the_right_one_out_of_the_url(visit, token):
    page = visit(token="wrong")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    assert "wrong" not in page.url

    page.keyboard.type(f"{token}\n")
    expect(page.get_by_text("no users yet")).to_be_visible()
    page.reload()
    expect(page.get_by_text("no users yet")).to_be_visible()
    assert token not in page.url


def test_facts_are_added_edited_pinned_searched_and_forgotten_by_keyboard(visit, memory):
    memory.remember("My car is blue.", user_id="ana")
    page = visit(view="facts")
    rows, keys = page.locator(".fact"), page.keyboard

    page.get_by_label("New fact").press_sequentially("I drink tea.\n")
    expect(rows.locator(".text")).to_have_text(["I drink tea.", "My car is blue."])
    for key in ("Tab", "Tab", "Enter"):
        keys.press(key)
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()
    for key in ("Tab", "Enter", "x", "Escape", "Enter", "Backspace"):
        keys.press(key)
    keys.type(" daily.\n")
    expect(rows.first.get_by_role("button", name="Edit")).to_be_focused()
    assert [(fact.text, fact.pinned) for fact in memory.facts(user_id="ana")][1] == ("I drink tea daily.", True)

    page.get_by_label("Search facts").fill("the colour of my car")
    expect(rows.first).to_contain_text(re.compile("My car is blue.*score"))
    press(rows.first, "Forget")
    keys.press("Enter")  # the focus starts on Cancel
    expect(page.locator("dialog")).to_have_count(0)
    assert len(memory.facts(user_id="ana")) == 2
    for key in ("Enter", "Tab", "Enter"):
        keys.press(key)
    expect(page.get_by_text("My car is blue.")).to_have_count(0)
    assert [fact.text for fact in memory.facts(user_id="ana")] == ["I drink tea daily."]


def test_a_refused_edit_says_why_and_keeps_what_was_typed(visit, memory):
    memory.remember("My car is blue.", user_id="ana")
    page = visit(view="facts")

    press(page, "Edit")
    page.get_by_label("Fact text").fill("x" * 10_001)
    press(page, "Save")

    expect(page.get_by_role("alert")).to_contain_text("at most 10000 characters")
    expect(page.get_by_label("Fact text")).to_have_value("x" * 10_001)


def test_a_fact_shows_its_date_source_and_what_it_replaced(visit, memory):
    for id_, year, text in (("m1", 2024, "I live in Leeds."), ("m2", 2025, "I moved to Bristol.")):
        message = {"role": "user", "content": text, "id": id_}
        memory.append(message, user_id="ana", session_id="chat/1", at=datetime(year, 5, 4, tzinfo=UTC))
    page = visit(view="facts")

    expect(page.locator(".fact")).to_have_text(re.compile("Bristol.*2025-05-04.*m2 in chat/1.*Replaced.*Leeds.*2024"))
    page.get_by_label("Show replaced").check()
    press(page, "Restore")
    expect(page.get_by_role("button", name="Restore")).to_have_count(0)
    assert len(memory.facts(user_id="ana")) == 2

    page.get_by_role("link", name="chat/1").first.click()
    expect(page.locator(".turn:focus")).to_contain_text("I moved to Bristol.")


def test_a_session_shows_its_time_summary_window_and_chart_and_can_be_ended(visit, memory, chat):
    chat(memory, 56)
    page = visit(view="sessions")

    expect(page.get_by_role("link", name="s1")).to_contain_text(re.compile(r"112 messages · 23 h \d+ min left"))
    expect(page.get_by_role("region", name="Summary")).to_contain_text("What is step 1?")
    prompt = memory.build_prompt("And then?", user_id="ana", session_id="s1")
    expect(page.get_by_text("in the window", exact=True)).to_have_count(prompt.turns)
    assert [len(line.get_attribute("points").split()) for line in page.locator("polyline").all()] == [56, 56]
    press(page, "Earlier turns")
    expect(page.locator(".turn").first).to_contain_text("What is step 1?")

    press(page, "End session")
    press(page.get_by_role("dialog"), "End session")
    expect(page.get_by_text("no live session")).to_be_visible()
    assert memory.sessions(user_id="ana") == []


def test_the_lab_shows_the_exact_prompt_and_every_decision(visit, memory, chat):
    for text in ("I am allergic to peanuts.", "My car is blue."):
        memory.remember(text, user_id="ana")
    chat(memory, 1)
    page = visit(view="lab", session="s1")

    page.get_by_label("Message").fill("What am I allergic to?")

    prompt = memory.build_prompt("What am I allergic to?", user_id="ana", session_id="s1")
    names = ("history", "facts", "question")
    expect(page.locator(".block .tokens")).to_have_text([f"{getattr(prompt.tokens, name)} tokens" for name in names])
    assert "\n\n".join(page.locator(".block pre").all_text_contents()) == prompt.messages[-1]["content"]
    for decision in prompt.decisions:
        verdict = "injected" if decision.injected else "withheld"
        row = page.locator(".candidate", has_text=decision.text)
        expect(row).to_contain_text(f"{verdict}{decision.reason}score{decision.score:.2f}")
    page.get_by_label("Session").select_option(label="A new session")
    expect(page.locator(".block b")).to_have_text(["facts", "question"])


def test_markup_stays_text_and_nothing_overflows_a_narrow_screen(visit, memory):
    text = f"{MARKUP} {'w' * 200}"
    memory.remember(text, user_id=text, pinned=True)
    memory.append({"role": "user", "content": text, "name": text}, user_id=text, session_id=text, learn=False)

    for view, selector in (("facts", ".fact .text"), ("sessions", ".turn .said"), ("lab", ".candidate .text")):
        page = visit(view=view, user=text, session=text, message=text)
        page.set_viewport_size({"width": 340, "height": 700})
        expect(page.locator(selector)).to_have_text(text)
        assert page.locator("main img, #who img, b:text-is('bold')").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view


def test_a_user_is_chosen_exported_and_erased(visit, memory):
    for user_id in ("ana", "team/b&c"):
        memory.remember(f"I am {user_id}.", user_id=user_id)
    page = visit(view="facts")

    page.get_by_label("User", exact=True).press("ArrowDown")
    expect(page.locator(".fact .text")).to_have_text("I am team/b&c.")
    expect(page.get_by_label("User", exact=True)).to_be_focused()
    with page.expect_download() as download:
        press(page, "Export user")
    assert "I am team/b&c." in download.value.path().read_text()

    press(page, "Erase user")
    press(page.get_by_role("dialog"), "Erase")
    expect(page.locator(".fact .text")).to_have_text("I am ana.")
    assert memory.users() == ["ana"]


def test_ten_thousand_facts_come_a_page_at_a_time(visit, memory, db):
    memory.remember("Fact 1", user_id="ana")
    database = Database(db)
    with database.write() as connection:  # copies, because embedding them all would take most of a minute
        user = users.reserve(connection, "ana", 10_000)
        [first] = facts.load(connection, user.key)
        copies = [replace(first, id=f"f{n}", seq=n, text=f"Fact {n}") for n in range(2, 10_001)]
        facts.save(connection, user, added=copies)
    database.close()
    page = visit(view="facts")

    expect(page.locator(".fact .text")).to_have_text([f"Fact {n}" for n in range(10_000, 9_950, -1)])
    press(page, "Oldest")
    expect(page.get_by_text("9,951–10,000 of 10,000")).to_be_visible()
    expect(page.locator(".fact .text").last).to_have_text("Fact 1")
