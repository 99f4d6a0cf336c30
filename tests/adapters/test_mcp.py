import asyncio
import os
import subprocess
import sysconfig
from pathlib import Path

from mcp import Client, StdioServerParameters

from memkit import MemoryManager

PROGRAM = str(Path(sysconfig.get_path("scripts"), "memkit-mcp"))


def test_a_server_in_its_own_process_shares_one_users_facts_with_an_application(db):
    async def use(memory):
        server = StdioServerParameters(command=PROGRAM, args=["--user", "ada", "--db", db], env=dict(os.environ))
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools} == {"recall", "remember", "forget", "list"}
            assert not any("user" in name for tool in tools for name in tool.input_schema["properties"])

            stored = await call("remember", text="I play the cello.")
            assert memory.search("Which instrument?", user_id="ada")[0].id == stored["id"]
            memory.remember("I am allergic to peanuts.", user_id="ada")
            others = memory.remember("I am allergic to shrimp.", user_id="bob")
            found = (await call("recall", query="What am I allergic to?"))["result"]
            assert [fact["text"] for fact in found] == ["I am allergic to peanuts.", "I play the cello."]
            assert await call("list", limit=1, offset=1) == {"facts": [stored], "total": 2}

            assert "fact" in await call("forget", fact_id=others.id)
            assert memory.facts(user_id="bob") == [others]
            assert "must not be empty" in await call("remember", text=" ")
            await call("forget", fact_id=stored["id"])
            assert [fact.text for fact in memory.facts(user_id="ada")] == ["I am allergic to peanuts."]

    with MemoryManager(db) as memory:
        asyncio.run(use(memory))


def test_a_blank_user_is_refused_at_launch(db):
    done = subprocess.run([PROGRAM, "--user", " ", "--db", db], capture_output=True, text=True, input="")
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "error: user_id must not be empty\n")
