-- Opens the sample with the plugin, and tries highlighting, folds, a hover, a diagnostic, the IR command and a run.

local function await(what, condition)
  assert(vim.wait(30000, condition, 50), "timed out waiting for " .. what)
end

vim.cmd.edit(arg[1])
assert(vim.bo.filetype == "futhark", "the file type is not detected")

vim.treesitter.get_parser():parse()
local captures = vim.treesitter.get_captures_at_pos(0, 0, 4)
assert(captures[#captures].capture == "function", "`double` is not highlighted as a function")
assert(vim.fn.foldlevel(2) == 1, "the definition cannot be folded")

await("the server", function()
  return vim.fn.exists(":FutharkIr") == 2
end)
local client = vim.lsp.get_clients({ bufnr = 0 })[1]
vim.api.nvim_win_set_cursor(0, { 2, 12 })
local position = vim.lsp.util.make_position_params(0, client.offset_encoding)
local hover = client:request_sync("textDocument/hover", position, 30000, 0).result.contents.value
assert(hover:find("]i32", 1, true), "unexpected hover: " .. hover)

local source = vim.api.nvim_get_current_buf()
vim.cmd.FutharkIr("soacs")
await("the IR", function()
  return vim.api.nvim_get_current_buf() ~= source
end)
assert(vim.fn.search("main", "cnw") > 0, "the IR does not mention the entry point")

local function execute(verb, input)
  local arguments = { { uri = vim.uri_from_bufnr(source), entry = "main", input = input } }
  client:request_sync("workspace/executeCommand", { command = "futharkLens." .. verb, arguments = arguments }, 30000, source)
end

local function await_lens(title)
  await(title, function()
    local lenses = client:request_sync("textDocument/codeLens", { textDocument = position.textDocument }, 30000, source)
    return vim.json.encode(lenses or {}):find(title, 1, true) ~= nil
  end)
end

execute("toggleLive", { arguments = "[1, 2]" })
await_lens("peak")
client:stop()
await("the server's end", function()
  return #vim.lsp.get_clients() == 0
end)
vim.lsp.enable("futhark_lens")
await("the next server", function()
  client = vim.lsp.get_clients({ bufnr = source })[1]
  return client ~= nil
end)
await_lens("Input: [1, 2]")
await_lens("peak")

execute("showProfile")
await("the profile", function()
  return vim.fn.search("warm-up", "cnw") > 0
end)
vim.api.nvim_buf_set_lines(source, 1, 2, true, { "  map (* 2) ys" })
await("a diagnostic", function()
  local errors = vim.diagnostic.get(source, { severity = vim.diagnostic.severity.ERROR })
  return #errors == 1 and errors[1].lnum == 1 and errors[1].col == 12
end)
await("the profile to go stale", function()
  return vim.fn.search("This is stale", "cnw") > 0
end)
