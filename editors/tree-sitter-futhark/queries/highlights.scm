; Of two patterns that match a node, the later wins. The captures are ones that both Neovim and Helix know.

(identifier) @variable
(wildcard) @variable.builtin
(hole) @variable.builtin

(number) @constant.numeric
(boolean) @constant.builtin
(character) @constant.character
(string) @string
(constructor) @constructor
(comment) @comment
(doc_comment) @comment.documentation

[(operator) (lifting) "-" "!" "*" "|" "<" "=" "->" "\\" "?" ":>" ".." "..." "..<" "..>"] @operator
["(" ")" "[" "]" "{" "}"] @punctuation.bracket
["," ":" "."] @punctuation.delimiter

[
  "def" "entry" "let" "in" "val" "type" "module" "local" "open" "include" "import" "with"
  "if" "then" "else" "match" "case" "loop" "for" "while" "do" "assert"
] @keyword

; Fields

(field_number) @variable.member
(projection name: (identifier) @variable.member)
(access_path (identifier) @variable.member)
(field name: (identifier) @variable.member body: (_))
(field_pattern name: (identifier) @variable.member body: (_))
(field_type name: (identifier) @variable.member)

; Functions and their parameters

(_ parameter: (identifier) @variable.parameter)
(_ parameter: (parenthesized_pattern (ascribed_pattern . (identifier) @variable.parameter)))
(size_parameter (identifier) @variable.parameter)
(named_type name: (identifier) @variable.parameter)

(value_definition name: (identifier) @function parameter: (_))
(let_function name: (identifier) @function)
(value_spec name: (identifier) @function)
(application . (identifier) @function)
(application . (projection name: (identifier) @function))

; Types and modules. Only they are named by a path.

(path (identifier) @type)
(type_parameter "'" @type name: (identifier) @type)
(type_definition name: (identifier) @type)
(type_spec name: (identifier) @type)
(module_definition name: (identifier) @type)
(module_type_definition name: (identifier) @type)
(module_parameter name: (identifier) @type)
(module_spec name: (identifier) @type)

((identifier) @type.builtin
  (#any-of? @type.builtin "bool" "i8" "i16" "i32" "i64" "u8" "u16" "u32" "u64" "f16" "f32" "f64"))

(attribute ["#[" "]"] @attribute)
(attribute_term name: (_) @attribute)
