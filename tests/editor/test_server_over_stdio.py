"""The real server, from a client and from Neovim."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lsp_client import connected
from lsprotocol import types
from pygls.exceptions import JsonRpcException

ROOT = Path(__file__).parents[2]
TEXT = """\
use std.neurons: LIF
# A form feed \f and a line separator \u2028 end no line.
model M {
    dt = 1 ms, T = 10
    param 𝜏 = 20 ms, param naïve = "😀", output größe: LIF[2](tau_men = 𝜏)
}
"""
LINE = TEXT.split("\n")[4]


def position(word, encoding="utf-16", line=LINE):
    units = len(line[: line.index(word)].encode(encoding + "-le" * (encoding != "utf-8")))
    return types.Position(4, units // {"utf-8": 1, "utf-16": 2, "utf-32": 4}[encoding])


def test_a_session(tmp_path):
    uri, cells = (tmp_path / "a model é.thr").as_uri(), (tmp_path / "cells.thr").as_uri()
    named = types.TextDocumentIdentifier(uri)

    async def session():
        async with connected(tmp_path) as client:
            (found,) = await client.write(uri, TEXT.replace("\n", "\r\n"))
            assert (found.code, found.range) == ("E0301", types.Range(position("tau_men"), position(" = 𝜏)")))
            asked = types.CodeActionParams(named, found.range, types.CodeActionContext([found]))
            (action,) = await client.text_document_code_action_async(asked)
            assert list(action.edit.changes[uri]) == [types.TextEdit(found.range, "tau_mem")]

            for number in range(20):
                client.send(uri, TEXT[: -number - 1])
            right = TEXT.replace("tau_men", "tau_mem")
            assert await client.write(uri, "\ufeff" + right.replace("\n", "\r\n")) == []

            shown = await client.text_document_hover_async(types.HoverParams(named, position("größe")))
            assert "alpha = 0.9512 at dt = 1 ms" in shown.contents.value
            offered = await client.text_document_completion_async(
                types.CompletionParams(named, position("tau_"))
            )
            assert "threshold" in [each.label for each in offered.items]
            place = await client.text_document_definition_async(
                types.DefinitionParams(named, position("LIF"))
            )
            assert place.uri.endswith("stdlib/neurons.thr")
            asked = types.ReferenceParams(types.ReferenceContext(False), named, position("𝜏"))
            (place,) = await client.text_document_references_async(asked)
            assert place.range == types.Range(position("𝜏)"), position(")"))
            change = await client.text_document_rename_async(types.RenameParams(named, position("𝜏"), "tau"))
            assert [each.range.start for each in change.changes[uri]] == [position("𝜏"), position("𝜏)")]
            with pytest.raises(JsonRpcException, match="standard library"):
                await client.text_document_prepare_rename_async(
                    types.PrepareRenameParams(named, position("LIF"))
                )
            (model,) = await client.text_document_document_symbol_async(types.DocumentSymbolParams(named))
            assert [each.name for each in model.children] == ["𝜏", "naïve", "größe"]
            (symbol,) = await client.workspace_symbol_async(types.WorkspaceSymbolParams("GRÖ"))
            assert symbol.location.range.start == position("größe")

            tidy = types.DocumentFormattingParams(named, types.FormattingOptions(4, True))
            await client.write(uri, "fn   f(x)=x\r\n")
            assert [each.new_text for each in await client.text_document_formatting_async(tidy)] == [
                "fn f(x) = x\r\n"
            ]
            await client.write(uri, "fn   f(x)=")
            assert not await client.text_document_formatting_async(tidy)

            # An import is missing, then open but unsaved, then closed.
            assert [each.code for each in await client.write(uri, "use cells: f")] == ["E0001"]
            assert await client.write(cells, "fn f(x) = x") == []
            assert await client.diagnostics(uri) == []
            client.text_document_did_close(
                types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(cells))
            )
            assert [each.code for each in await client.diagnostics(uri)] == ["E0001"]
            assert [each.code for each in await client.write("untitled:Untitled-1", "model")] == ["E0300"]

    asyncio.run(session())


@pytest.mark.parametrize("encoding", ["utf-8", pytest.param("utf-32", marks=pytest.mark.slow)])
def test_positions_in_the_encoding_that_the_client_prefers(tmp_path, encoding):
    async def session():
        async with connected(tmp_path, encoding) as client:
            (found,) = await client.write((tmp_path / "m.thr").as_uri(), TEXT)
            assert found.range.start == position("tau_men", encoding)

    asyncio.run(session())


def neovim():
    """One of version 0.11 or later: that on PATH, or else conda-forge's."""
    fetched = Path(os.environ.get("THRINDEX_PEERS") or ROOT / ".venv-peers") / "neovim"
    for program in filter(None, (shutil.which("nvim"), shutil.which("nvim", path=fetched / "bin"))):
        version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        if tuple(map(int, re.findall(r"\d+", version)[:2])) >= (0, 11):
            return program
    if not shutil.which("micromamba"):
        pytest.skip("there is no Neovim 0.11 on PATH, nor micromamba to fetch one")
    subprocess.run(
        ["micromamba", "create", "-qy", "-p", fetched, "-c", "conda-forge", "nvim>=0.11"], check=True
    )
    return fetched / "bin" / "nvim"


DRIVER = """
local seen = {}
local function wait(condition) assert(vim.wait(60000, condition, 10), "timed out") end
vim.cmd.edit("model.thr")
wait(function() return #vim.diagnostic.get(0) > 0 end)
local found = vim.diagnostic.get(0)[1]
seen.marked = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})[1]
vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
vim.lsp.buf.code_action({ apply = true })
wait(function() return #vim.diagnostic.get(0) == 0 end)
vim.fn.search("𝜏)")
vim.lsp.buf.rename("tau")
wait(function() return not vim.api.nvim_get_current_line():find("𝜏") end)
seen.line = vim.api.nvim_get_current_line()
vim.fn.search("LIF\\\\[", "b")
vim.lsp.buf.definition()
wait(function() return vim.fn.expand("%:t") == "neurons.thr" end)
seen.definition = vim.api.nvim_get_current_line()
io.write(vim.json.encode(seen))
"""


@pytest.mark.slow
def test_in_neovim_with_the_manuals_set_up(tmp_path):
    manual = (ROOT / "docs" / "editor.md").read_text(encoding="utf-8")
    (tmp_path / "init.lua").write_text(re.search(r"```lua\n(.*?)```", manual, re.DOTALL)[1], encoding="utf-8")
    (tmp_path / "driver.lua").write_text(DRIVER, encoding="utf-8")
    (tmp_path / "model.thr").write_text(TEXT, encoding="utf-8")
    environment = {f"XDG_{each}_HOME": str(tmp_path) for each in ("CONFIG", "DATA", "STATE", "CACHE")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [neovim(), "--headless", "-n", "-u", "init.lua", "-l", "driver.lua"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | environment, capture_output=True, timeout=180
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["marked"] == "tau_men"
    assert seen["line"] == LINE.replace("tau_men", "tau_mem").replace("𝜏", "tau")
    assert seen["definition"].startswith("neuron LIF(")
