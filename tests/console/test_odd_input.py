from urllib.parse import quote

from tests.support.console import admin

ODD = {"string": ["a\0b", "local-" + "长" * 400], "integer": [2**70, -1]}
USUAL = {"string": "local-web_group", "integer": 1}


def variations(parameters):
    """Each parameter in turn gets an odd value, while the others that are needed get usual ones."""
    kinds = {each["name"]: each["schema"].get("type", "string") for each in parameters}
    usual = {p["name"]: USUAL.get(kinds[p["name"]]) for p in parameters if p.get("required")}
    return [usual | {name: value} for name, kind in kinds.items() for value in ODD.get(kind, ())]


async def test_no_odd_id_or_name_crashes_a_route(start, database):
    app = (await start(**database)).app
    client, answers = await admin(app), {}
    await client.post("api/talk/group", data={"text": "hello"})

    for path, methods in (await client.get("api/openapi.json")).json()["paths"].items():
        for method in methods.keys() & {"get", "delete"}:
            for values in variations(methods[method].get("parameters", [])):
                address = path[1:].format_map({k: quote(str(v)) for k, v in values.items()})
                answer = await client.request(method, address, params=values)
                answers[method, path, str(values)] = answer.status_code

    assert len(answers) > 100
    assert [asked for asked, status in answers.items() if status >= 500] == []
