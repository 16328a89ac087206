vim.lsp.enable("futhark_lens")
