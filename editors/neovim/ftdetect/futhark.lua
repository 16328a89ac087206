vim.filetype.add({ extension = { fut = "futhark" } })
