-- Uses the language server through Neovim's own client, with examples/groestl.s open. $WAVESMITH is
-- the command. It prints how long each kind of answer took.
local PATIENCE = 60000
local times, published = {}, nil

local function now()
  return vim.loop.hrtime() / 1e6
end

local function note(what, start)
  times[what] = times[what] or {}
  table.insert(times[what], now() - start)
end

-- The position after `before`, in the first line that has `text`.
local function find(text, before)
  for number, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    local column = line:find(text, 1, true)
    if column then
      return { line = number - 1, character = vim.fn.strchars(line:sub(1, column - 1) .. (before or "")) }
    end
  end
  error("no line has " .. text)
end

local function ask(method, parameters)
  parameters.textDocument = { uri = vim.uri_from_bufnr(0) }
  local start = now()
  local _, reply = next(assert(vim.lsp.buf_request_sync(0, "textDocument/" .. method, parameters, PATIENCE)))
  note(method, start)
  assert(not (reply.error or reply.err), vim.inspect(reply))
  return reply.result
end

local function has(value, text)
  assert(vim.inspect(value):find(text, 1, true), text .. " is not in " .. vim.inspect(value))
end

local function diagnostics_after(edit)
  local start = now()
  published = nil
  edit()
  assert(vim.wait(PATIENCE, function()
    return published ~= nil and published.version == vim.lsp.util.buf_versions[vim.api.nvim_get_current_buf()]
  end, 1), "no diagnostics came")
  note("diagnostics", start)
  return vim.diagnostic.get(0)
end

local function set_line(number, text)
  vim.api.nvim_buf_set_lines(0, number, number + 1, true, { text })
end

local function test()
  local clean = diagnostics_after(function()
    vim.lsp.buf_attach_client(0, vim.lsp.start_client({
      cmd = { os.getenv("WAVESMITH"), "lsp" },
      flags = { debounce_text_changes = 0 },
      handlers = {
        ["textDocument/publishDiagnostics"] = function(problem, result, ...)
          vim.lsp.diagnostic.on_publish_diagnostics(problem, result, ...)
          published = result
        end,
      },
    }))
  end)
  times = {}
  assert(#clean == 0, vim.inspect(clean))

  local mnemonic = ask("hover", { position = find("v_xor_b32 result, terms[0]") })
  for _, text in ipairs({ "VOP2", "gfx803", "gfx6, gfx7", "assembles to" }) do
    has(mnemonic, text)
  end
  has(ask("hover", { position = find("load header,", "load h") }), "`u32` in `v")
  local call = find("let memory = groestl_setup()", "let memory = gr")
  assert(ask("definition", { position = call }).range.start.line == find("fn groestl_setup").line)
  local use = find("add x, x, local_size.x", "add ")
  assert(ask("definition", { position = use }).range.start.line == find("vector x = local_id.x").line)
  local everything = { range = { start = { line = 0, character = 0 }, ["end"] = { line = 999, character = 0 } } }
  local hints = ask("inlayHint", everything)
  assert(#hints > 40 and hints[1].label:match("^v%d+ s%d+$"), vim.inspect(hints))

  -- Each state of a line as it is typed, with accents before the cursor.
  local line, typed = find("add x, x, local_size.x").line, "v_add_u32 x, vcc, x, local_size.x // é€"
  for length = 0, vim.fn.strchars(typed) do
    set_line(line, vim.fn.strcharpart(typed, 0, length))
    local position = { line = line, character = length }
    local offered = ask("completion", { position = position })
    ask("hover", { position = position })
    ask("definition", { position = position })
    assert(#ask("inlayHint", everything) > 40)
    if length == 5 then
      has(offered, '"v_addc_u32"')
      assert(not vim.inspect(offered):find("v_add3_u32"), "gfx803 has no v_add3_u32")
    elseif length == 10 then
      has(offered, '"rotated"')
      has(offered, '"row_shr:"')
    end
  end

  for _ = 1, 5 do
    local wrong = diagnostics_after(function() set_line(line, "v_frob x") end)
    assert(wrong[1].lnum == line, vim.inspect(wrong))
    has(wrong, "v_frob")
    assert(#diagnostics_after(function() set_line(line, "add x, x, local_size.x") end) == 0)
  end
  local store = find("store tables[x], entry").line
  local unwaited = diagnostics_after(function()
    vim.api.nvim_buf_set_lines(0, store, store + 1, true, { "manual {", "store tables[x], entry", "}" })
  end)
  assert(unwaited[1].lnum == store + 1, vim.inspect(unwaited))
  has(unwaited, "s_waitcnt vmcnt(0)")

  for what, all in pairs(times) do
    table.sort(all)
    io.stdout:write(("editor: %-12s median %6.1f ms, worst %6.1f ms, of %d\n"):format(what, all[math.ceil(#all / 2)], all[#all], #all))
  end
end

local passed, problem = xpcall(test, debug.traceback)
if not passed then
  io.stderr:write(problem, "\n")
end
vim.cmd(passed and "qall!" or "cquit!")
