-- Opens the sample with the plugin, and tries highlighting, folds, a hover, a diagnostic and the IR command.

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

vim.api.nvim_buf_set_lines(source, 1, 2, true, { "  map (* 2) ys" })
await("a diagnostic", function()
  local errors = vim.diagnostic.get(source, { severity = vim.diagnostic.severity.ERROR })
  return #errors == 1 and errors[1].lnum == 1 and errors[1].col == 12
end)
