local stages = { "soacs", "fuse", "flatten", "memory", "simplify", "expand", "kernels", "spirv" }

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
  end, buffer)
end

return {
  cmd = { "futhark-lens", "lsp" },
  filetypes = { "futhark" },
  root_markers = { "futhark.pkg", ".git" },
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
