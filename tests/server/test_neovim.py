"""Headless Neovim, set up with the text of docs/editors.md."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

STEPS = """
local function codes(buffer)
  return vim.tbl_map(function(found) return found.code end, vim.diagnostic.get(buffer))
end
local function await(what, condition)
  assert(vim.wait(60000, condition, 20), "timed out waiting for " .. what)
end

vim.cmd.edit("train.py")
local data = vim.fn.bufadd("data.py")
vim.fn.bufload(data)
await("the finding", function() return #codes(data) > 0 end)
local seen = { before = codes(data) }

local finding = vim.diagnostic.get(data)[1]
vim.cmd.buffer(data)
await("the client", function() return #vim.lsp.get_clients({ bufnr = data }) > 0 end)
vim.api.nvim_win_set_cursor(0, { finding.lnum + 1, finding.col })
local function is_fix(action) return not action.title:find("^Suppress") end
vim.lsp.buf.code_action({ apply = true, filter = is_fix })
await("the finding to clear", function() return #codes(data) == 0 end)
vim.cmd("silent wall")
io.stdout:write(vim.json.encode(seen))
"""


@pytest.mark.skipif(not shutil.which("nvim"), reason="needs Neovim 0.11 or later")
def test_neovim_shows_a_cross_file_finding_and_fixes_it(split_fault, tmp_path):
    docs = (Path(__file__).parents[2] / "docs/editors.md").read_text(encoding="utf-8")
    (tmp_path / "init.lua").write_text(re.search(r"```lua\n(.*?)```", docs, re.DOTALL)[1])
    (tmp_path / "steps.lua").write_text(STEPS)
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    path = os.pathsep.join([os.path.dirname(split_fault.command), os.environ["PATH"]])
    result = subprocess.run(
        ["nvim", "--headless", "-u", tmp_path / "init.lua", "-l", tmp_path / "steps.lua"],
        cwd=split_fault.root,
        env={**os.environ, **homes, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {"before": ["DSL201"]}
    assert "dslint: ignore" not in (split_fault.root / "data.py").read_text()
    assert split_fault.codes() == []
