[
  (value_definition) (type_definition) (module_definition) (module_type_definition) (doc_comment)
  (let_function) (lambda) (loop_expression) (match_expression) (array) (record)
] @fold
