"""Every Python block of the runtime's pages runs, against a model on loopback."""

import ast
import asyncio
import re

import pytest

from agent_runtime import instrument
from loopsight_cli.demo.loopback import Response, serving
from tests.support.model_server import diligent, model_server
from tests.support.programs import ROOT
from tests.support.runtime_otlp import write_otlp
from tests.support.scripted import traced

PAGES = sorted((ROOT / "docs").glob("runtime*.md"))


def blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def execute(block, namespace):
    code = compile(block, "<docs>", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if coroutine := eval(code, namespace):
        asyncio.run(coroutine)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_the_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    with model_server(diligent) as model, serving(lambda _: Response(b"")) as collector:
        monkeypatch.setenv("OLLAMA_API_BASE", model.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector)
        execute(blocks(ROOT / "docs" / "runtime.md")[0], namespace)
        namespace["agent"].memory.reset()
        with traced() as spans:
            asyncio.run(namespace["agent"].run("Umbrella in Rome?"))
        write_otlp(spans(), tmp_path / "rome.jsonl")
        try:
            for block in blocks(page):
                execute(block, namespace)
        finally:
            instrument().shutdown()
    assert blocks(page)
