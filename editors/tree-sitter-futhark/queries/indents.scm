; In Helix's dialect.

[
  (value_definition) (type_definition) (value_spec) (module_body) (signature_body)
  (let_value) (let_function) (let_update) (lambda) (loop_expression) (match_case)
  (parenthesized) (tuple) (array) (record) (record_type) (tuple_type)
] @indent

[(value_definition) (let_value) (let_function) (loop_expression) (match_case)] @extend

[")" "]" "}"] @outdent
