local stages = { "soacs", "ad", "fuse", "flatten", "memory", "simplify", "expand", "kernels", "spirv" }

--- Opens the buffer's program at one stage of compilation in a split.
local function show_ir(client, buffer, stage)
  local params = { textDocument = vim.lsp.util.make_text_document_params(buffer), stage = stage }
  client:request("futharkLens/ir", params, function(failure, result)
    if failure then
      return vim.notify(failure.message, vim.log.levels.ERROR)
    end
    local listing = vim.api.nvim_create_buf(false, true)
    vim.api.nvim_buf_set_lines(listing, 0, -1, false, vim.split(result.text, "\n"))
    vim.bo[listing].bufhidden = "wipe"
    vim.bo[listing].modifiable = false
    vim.api.nvim_open_win(listing, true, { split = "right" })
    vim.wo.winbar = ("%s, for the %s"):format(stage, result.target:upper())
  end, buffer)
end

--- Each entry point's input, target and Live, which outlast a restart of the server.
local function remember_setups(_, params)
  vim.g.futhark_lens_setups = vim.json.encode(params.setups)
end

local function reload_page(_, params)
  local page = vim.fn.bufnr(vim.uri_to_fname(params.uri))
  if page ~= -1 then
    vim.cmd.checktime(page)
  end
end

return {
  cmd = { "futhark-lens", "lsp" },
  filetypes = { "futhark" },
  root_markers = { "futhark.pkg", ".git" },
  before_init = function(params)
    local setups = vim.g.futhark_lens_setups and vim.json.decode(vim.g.futhark_lens_setups)
    local ours = { notifications = true, setups = setups }
    params.initializationOptions = vim.tbl_extend("keep", params.initializationOptions or {}, ours)
  end,
  handlers = { ["futharkLens/didChangeSetups"] = remember_setups, ["futharkLens/didChangePage"] = reload_page },
  on_attach = function(client, buffer)
    vim.lsp.codelens.enable(true, { bufnr = buffer })
    vim.api.nvim_buf_create_user_command(buffer, "FutharkIr", function(command)
      show_ir(client, buffer, command.fargs[1] or "expand")
    end, {
      desc = "Show the program at a stage of compilation",
      nargs = "?",
      complete = function()
        return stages
      end,
    })
  end,
}
