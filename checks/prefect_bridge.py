"""Create, filter and delete flows on an unmodified Prefect server through the catalog.

python checks/prefect_bridge.py FOLDER

FOLDER is where checks/build_apps.py built the apps. Prefect is reached in process, as the attached app, and
then over HTTP, as another service.
"""

import argparse
import sys
import tempfile
import uuid
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from checks.build_apps import interpreter
from tests.support.processes import TOKEN, Running, free_port, serving, started

CREATE, FILTER, DELETE = (
    "create_flow_flows__post",
    "read_flows_flows_filter_post",
    "delete_flow_flows__id__delete",
)
SETTINGS = f'[api]\nreads = ["*_filter_post"]\nwrites = ["{CREATE}", "{DELETE}"]\n'


def expect(condition: object, what: str, seen: object) -> None:
    if not condition:
        sys.exit(f"Expected {what}, but got {seen}")


def answer(server: Running, tool: str, arguments: dict) -> dict:
    result = server.call_tool(tool, arguments)
    expect(not result["isError"], f"{tool} to succeed", result)
    return result["structuredContent"]


def confirmed(server: Running, name: str, arguments: dict) -> dict:
    call = {"name": name, "arguments": arguments}
    token = answer(server, "call_write_tool", call)["confirmationToken"]
    return answer(server, "call_write_tool", call | {"confirmationToken": token})


def exercise(server: Running) -> None:
    for query, name in (("create a flow", CREATE), ("filter flows", FILTER)):
        found = [tool["name"] for tool in answer(server, "find_tools", {"query": query})["tools"]]
        expect(name in found[:5], f"{name} among the first five", found)
    tag = uuid.uuid4().hex

    def tagged(**more: object) -> list:
        body = {"flows": {"tags": {"all_": [tag]}} | more, "sort": "NAME_ASC"}
        return answer(
            server, "call_read_tool", {"name": FILTER, "arguments": {"body": body, "_fields": ["name"]}}
        )["body"]

    flows = [{"name": f"{word}-{tag}", "tags": [tag]} for word in ("alpha", "beta")]
    answer(server, "call_write_tool", {"name": CREATE, "arguments": {"body": flows[0]}})
    expect(tagged() == [], "no flow before the confirmation", tagged())
    made = [confirmed(server, CREATE, {"body": flow}) for flow in flows]
    expect([each["status"] for each in made] == [201, 201], "two flows to be created", made)
    expect(tagged() == [{"name": flow["name"]} for flow in flows], "both flows", tagged())
    only_beta = tagged(name={"like_": "beta"})
    expect(only_beta == [{"name": flows[1]["name"]}], "only the second flow", only_beta)
    for each in made:
        confirmed(server, DELETE, {"id": each["body"]["id"]})
    expect(tagged() == [], "no flow after the deletions", tagged())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    project = parser.parse_args().folder / "prefect"
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "transom.toml")
        config.write_text(SETTINGS)
        env = {"TRANSOM_TOKEN": TOKEN, "TRANSOM_STATE": Path(scratch, "state.db"), "TRANSOM_CONFIG": config}
        port = free_port()
        command = [interpreter(project), "-m", "transom", "serve", "--app", "project:app", "--port", port]
        with started(command, port=port, cwd=project, env=env) as attached:
            attached.token = TOKEN
            exercise(attached)
            print("In process: flows were created, filtered and deleted.")
        port = free_port()
        with started(
            [interpreter(project), "-m", "uvicorn", "project:app", "--port", port], port=port, cwd=project
        ):
            api = f"http://127.0.0.1:{port}/api"
            with serving("--openapi", f"{api}/openapi.json", "--base-url", api, env=env) as bridge:
                exercise(bridge)
                print("Over HTTP: flows were created, filtered and deleted.")


if __name__ == "__main__":
    main()
