/**
 * The grammar of Futhark 0.27.1.
 *
 * It is LR(1) and has no external scanner, so the parser never forks. Whitespace matters in one place: `a[i]` is an
 * index and `f [i]` an application. `a.b` is always a projection here, as only name resolution can tell a module from
 * a record.
 */

/** From loosest to tightest. `open` is for the forms that extend as far to the right as they can. */
const PREC = Object.fromEntries(
  `open ascription range range_with_step backtick update pipe_right pipe_left or and
   compare bitwise shift add multiply power prefix application`
    .split(/\s+/)
    .map((name, level) => [name, level + 1]),
);

const NAME = /[a-zA-Z][a-zA-Z0-9_']*|_[a-zA-Z0-9_']+/;
const SYMBOL = /[-+*/%=!><|&^.]/;

/** `start`, perhaps followed by more of an operator that does not begin with one of `characters`. */
const notBefore = (start, characters) => {
  const others = [..."-+*/%=!><|&^."].filter((character) => !characters.includes(character));
  return seq(start, optional(seq(choice(...others), repeat(SYMBOL))));
};
const startingWith = (start) => seq(start, repeat(SYMBOL));

/** An operator binds like the longest built-in operator that it starts with. */
const OPERATORS = {
  pipe_right: startingWith("|>"),
  pipe_left: startingWith("<|"),
  or: startingWith("||"),
  and: startingWith("&&"),
  compare: choice(notBefore("<", "<|"), notBefore(">", ">"), seq(choice("=", "!"), repeat1(SYMBOL))),
  bitwise: choice(notBefore("&", "&"), notBefore("|", "|>"), startingWith("^")),
  shift: startingWith(/<<|>>/),
  add: choice(startingWith("+"), notBefore("-", "->"), seq("->", repeat1(SYMBOL))),
  multiply: choice(notBefore("*", "*"), startingWith(/[/%]/)),
  power: startingWith("**"),
};
const LEVELS = [...Object.keys(OPERATORS), "backtick"];

const operatorAt = ($, level) => alias($[`_${level}_operator`], $.operator);
const anyOperator = ($) => choice(...LEVELS.map((level) => operatorAt($, level)));

const separated = (separator, rule) => seq(rule, repeat(seq(separator, rule)));
const commaList = (rule) => optional(seq(separated(",", rule), optional(",")));
const tuple = (rule) => seq("(", optional(seq(rule, repeat1(seq(",", rule)), optional(","))), ")");
const body = ($) => field("body", $._expression);

/** What follows the name and the parameters of a function. */
const definedAs = ($) => seq(optional(seq(":", field("result", $._type))), "=", body($));
const typeHead = ($) =>
  seq(repeat($._modifier), "type", optional($.lifting), field("name", $.identifier), repeat($._type_parameter));
const valueName = ($) => field("name", choice($.identifier, $.operator_name));

export default grammar({
  name: "futhark",

  extras: ($) => [/[ \t\r\n\f\v]/, $.doc_comment, $.comment],

  word: ($) => $.identifier,

  reserved: {
    global: () =>
      `true false if then else def let loop in val for do with local open include import type entry module while
       assert match case`.split(/\s+/),
  },

  inline: ($) => [$._field_name],

  rules: {
    source_file: ($) => repeat($._declaration),

    // Declarations

    _declaration: ($) =>
      choice(
        $.value_definition,
        $.type_definition,
        $.module_definition,
        $.module_type_definition,
        $.open_declaration,
        $.import_declaration,
      ),

    _modifier: ($) => choice("local", $.attribute),

    value_definition: ($) =>
      seq(
        repeat($._modifier),
        choice("def", "entry", "let"),
        choice(
          seq(valueName($), repeat($._type_parameter), repeat(field("parameter", $._parameter))),
          seq(field("parameter", $._parameter), field("name", anyOperator($)), field("parameter", $._parameter)),
        ),
        definedAs($),
      ),

    type_definition: ($) => seq(typeHead($), "=", field("body", $._type)),

    lifting: () => choice("^", "~"),

    _type_parameter: ($) => choice($.size_parameter, $.type_parameter),
    size_parameter: ($) => seq("[", field("name", $.identifier), "]"),
    type_parameter: ($) => seq("'", optional($.lifting), field("name", $.identifier)),

    attribute: ($) => seq("#[", $.attribute_term, "]"),
    attribute_term: ($) =>
      choice(
        field("name", alias($._digits, $.number)),
        seq(field("name", $.identifier), optional(seq("(", commaList($.attribute_term), ")"))),
      ),

    // Modules

    module_definition: ($) =>
      seq(
        repeat($._modifier),
        "module",
        field("name", $.identifier),
        repeat($.module_parameter),
        optional(seq(":", field("result", $._signature))),
        "=",
        field("body", $._module),
      ),

    module_type_definition: ($) =>
      seq(repeat($._modifier), "module", "type", field("name", $.identifier), "=", field("body", $._signature)),

    open_declaration: ($) => seq(repeat($._modifier), "open", field("body", $._module)),
    import_declaration: ($) => seq(repeat($._modifier), "import", field("path", $.string)),

    module_parameter: ($) => seq("(", field("name", $.identifier), ":", field("body", $._signature), ")"),

    _module: ($) =>
      choice($._module_atom, $.module_import, $.module_application, $.module_ascription, $.module_lambda),
    _module_atom: ($) => choice($.path, $.module_body, $.parenthesized_module),

    module_body: ($) => seq("{", repeat($._declaration), "}"),
    parenthesized_module: ($) => seq("(", $._module, ")"),
    module_import: ($) => seq("import", field("path", $.string)),
    module_application: ($) => seq(choice($._module_atom, $.module_application), $._module_atom),
    module_ascription: ($) => prec.left(PREC.ascription, seq($._module, ":", $._signature)),
    module_lambda: ($) =>
      prec.right(
        PREC.open,
        seq(
          "\\",
          $.module_parameter,
          optional(seq(":", field("result", $._signature_atom))),
          "->",
          field("body", $._module),
        ),
      ),

    // Module types

    _signature: ($) => choice($._signature_atom, $.refined_signature, $.function_signature),
    _signature_atom: ($) => choice($.path, $.signature_body, $.parenthesized_signature),

    signature_body: ($) => seq("{", repeat($._spec), "}"),
    parenthesized_signature: ($) => seq("(", $._signature, ")"),
    refined_signature: ($) => prec.left(PREC.update, seq($._signature, "with", $.refinement)),
    refinement: ($) => seq(field("name", $.path), repeat($._type_parameter), "=", field("body", $._type)),
    function_signature: ($) => prec.right(PREC.range, seq(choice($.module_parameter, $._signature), "->", $._signature)),

    _spec: ($) => choice($.value_spec, $.type_spec, $.module_spec, $.include_spec),

    value_spec: ($) =>
      seq(
        repeat($._modifier),
        "val",
        choice(valueName($), field("name", anyOperator($))),
        repeat($._type_parameter),
        ":",
        field("body", $._type),
      ),
    type_spec: ($) => seq(typeHead($), optional(seq("=", field("body", $._type)))),
    module_spec: ($) => seq(repeat($._modifier), "module", field("name", $.identifier), ":", field("body", $._signature)),
    include_spec: ($) => seq(repeat($._modifier), "include", field("body", $._signature)),

    // Types

    _type: ($) => choice(prec(-1, $._type_term), $.function_type, $.existential_type),
    _type_term: ($) => choice(prec(-1, $._type_atom), $.type_application, $.array_type, $.unique_type, $.sum_type),
    _type_atom: ($) => choice(prec(-1, $.path), $.parenthesized_type, $.tuple_type, $.record_type),

    function_type: ($) => seq(choice($.named_type, $._type_term), "->", $._type),
    named_type: ($) => seq("(", field("name", $.identifier), ":", field("body", $._type), ")"),
    existential_type: ($) => seq("?", repeat1($.size_parameter), ".", field("body", $._type)),
    type_application: ($) => prec.right(seq($.path, repeat1(choice($._type_atom, $.size)))),
    array_type: ($) => seq($.size, $._type_term),
    size: ($) => seq("[", optional($._expression), "]"),
    unique_type: ($) => seq("*", $._type_term),
    sum_type: ($) => prec.right(separated("|", $.variant)),
    variant: ($) => prec.right(seq($.constructor, repeat(choice($._type_atom, $.array_type)))),
    parenthesized_type: ($) => seq("(", $._type, ")"),
    tuple_type: ($) => tuple($._type),
    record_type: ($) => seq("{", commaList($.field_type), "}"),
    field_type: ($) => seq(field("name", $._field_name), ":", field("body", $._type)),

    // Patterns

    _pattern: ($) => choice($._payload_pattern, $.constructor_pattern, $.ascribed_pattern),
    _payload_pattern: ($) => choice($._parameter, $.negative_pattern),
    _parameter: ($) =>
      choice(
        $.identifier,
        $.operator_name,
        $.wildcard,
        $._literal,
        $.constructor,
        $.parenthesized_pattern,
        $.tuple_pattern,
        $.record_pattern,
        $.attributed_pattern,
      ),

    wildcard: () => "_",
    negative_pattern: ($) => seq("-", $.number),
    constructor_pattern: ($) => seq($.constructor, repeat1($._payload_pattern)),
    ascribed_pattern: ($) => seq($._pattern, ":", $._type),
    attributed_pattern: ($) => seq($.attribute, $._parameter),
    parenthesized_pattern: ($) => seq("(", $._pattern, ")"),
    tuple_pattern: ($) => tuple($._pattern),
    record_pattern: ($) => seq("{", commaList($.field_pattern), "}"),
    field_pattern: ($) =>
      choice(
        seq(field("name", $._field_name), "=", field("body", $._pattern)),
        seq(field("name", $.identifier), optional(seq(":", field("type", $._type)))),
      ),

    // Expressions

    _expression: ($) => choice(prec(-1, $._operand), $.ascription, $.coercion),

    // An ascription is not an operand, which leaves the colon free for slices.
    _operand: ($) =>
      choice(
        prec(-1, $._atom),
        $.application,
        $.negation,
        $.not,
        $.binary,
        $.range,
        $.update,
        $.lambda,
        $.let_expression,
        $.if_expression,
        $.loop_expression,
        $.match_expression,
        $.assert_expression,
        $.attributed_expression,
      ),

    _atom: ($) =>
      choice(
        $.identifier,
        $._literal,
        $.string,
        $.hole,
        $.constructor,
        $.parenthesized,
        $.tuple,
        $.record,
        $.array,
        $.projection,
        $.local_open,
        $.indexing,
        $.operator_name,
        $.left_section,
        $.right_section,
        $.path_section,
      ),

    ascription: ($) => prec.left(PREC.ascription, seq($._expression, ":", $._type)),
    coercion: ($) => prec.left(PREC.ascription, seq($._expression, ":>", $._type)),

    application: ($) => seq($._atom, choice(seq(repeat1($._atom), optional($.lambda)), $.lambda)),
    negation: ($) => prec(PREC.prefix, seq("-", $._operand)),
    not: ($) => prec(PREC.prefix, seq("!", $._operand)),

    binary: ($) =>
      choice(
        ...LEVELS.map((level) =>
          (level === "pipe_left" ? prec.right : prec.left)(
            PREC[level],
            seq($._operand, operatorAt($, level), $._operand),
          ),
        ),
      ),

    range: ($) => {
      const end = seq(field("kind", choice("...", "..<", "..>")), field("end", $._operand));
      const start = field("start", $._operand);
      return choice(
        prec.right(PREC.range, seq(start, end)),
        prec.right(PREC.range_with_step, seq(start, "..", field("second", $._operand), end)),
      );
    },

    update: ($) => prec.left(PREC.update, seq($._operand, "with", $.access_path, "=", $._operand)),
    access_path: ($) => seq(choice($._field_name, $.indices), repeat($._step)),
    _step: ($) => choice(seq(".", $._field_name), alias($._adjacent_indices, $.indices)),

    lambda: ($) =>
      prec.right(
        PREC.open,
        seq(
          "\\",
          repeat1(field("parameter", $._parameter)),
          optional(seq(":", field("result", $._type_term))),
          "->",
          body($),
        ),
      ),

    let_expression: ($) =>
      prec.right(PREC.open, seq(repeat1(choice($.let_value, $.let_function, $.let_update)), "in", body($))),
    let_value: ($) => seq("let", repeat($.size_parameter), field("pattern", $._pattern), "=", body($)),
    let_function: ($) =>
      seq(
        "let",
        valueName($),
        repeat($._type_parameter),
        repeat1(field("parameter", $._parameter)),
        definedAs($),
      ),
    let_update: ($) => seq("let", $.identifier, alias($._steps, $.access_path), "=", $._expression),
    _steps: ($) => repeat1($._step),

    if_expression: ($) => prec.right(PREC.open, seq("if", $._expression, "then", $._expression, "else", $._expression)),

    loop_expression: ($) =>
      prec.right(
        PREC.open,
        seq(
          "loop",
          field("pattern", $._pattern),
          optional(seq("=", field("start", $._expression))),
          field("form", choice($.for_below, $.for_in, $.while_condition)),
          "do",
          body($),
        ),
      ),
    for_below: ($) => seq("for", choice($.identifier, $.wildcard), "<", $._expression),
    for_in: ($) => seq("for", $._pattern, "in", $._expression),
    while_condition: ($) => seq("while", $._expression),

    match_expression: ($) => prec.right(seq("match", $._expression, repeat1($.match_case))),
    match_case: ($) => prec.right(PREC.open, seq("case", field("pattern", $._pattern), "->", body($))),

    assert_expression: ($) => prec.right(PREC.open, seq("assert", $._atom, $._expression)),
    attributed_expression: ($) => prec.right(PREC.open, seq($.attribute, $._expression)),

    hole: () => "???",
    parenthesized: ($) => seq("(", $._expression, ")"),
    tuple: ($) => tuple($._expression),
    array: ($) => seq("[", commaList($._expression), "]"),
    record: ($) => seq("{", commaList($.field), "}"),
    field: ($) => choice(seq(field("name", $._field_name), "=", body($)), field("name", $.identifier)),

    projection: ($) => seq($._atom, ".", field("name", $._field_name)),
    local_open: ($) => seq($._atom, ".", "(", $._expression, ")"),
    indexing: ($) => seq($._atom, alias($._adjacent_indices, $.indices)),
    indices: ($) => seq("[", commaList($._index), "]"),
    _adjacent_indices: ($) => seq(token.immediate("["), commaList($._index), "]"),
    _index: ($) => choice($._operand, $.slice),
    slice: ($) =>
      seq(
        optional(field("start", $._operand)),
        ":",
        optional(field("end", $._operand)),
        optional(seq(":", optional(field("stride", $._operand)))),
      ),

    left_section: ($) => seq("(", $._operand, anyOperator($), ")"),
    right_section: ($) => seq("(", anyOperator($), $._operand, ")"),
    path_section: ($) => seq("(", ".", $.access_path, ")"),

    // Names and literals

    operator_name: ($) => seq("(", choice(anyOperator($), alias("-", $.operator)), ")"),
    path: ($) => prec.right(separated(".", $.identifier)),
    _field_name: ($) => choice($.identifier, alias($._digits, $.field_number)),
    _digits: () => /[0-9]+/,

    identifier: () => NAME,
    constructor: () => token(seq("#", NAME)),

    ...Object.fromEntries(
      Object.entries(OPERATORS).map(([level, symbol]) => [
        `_${level}_operator`,
        () => token(seq(repeat(seq(NAME, ".")), symbol)),
      ]),
    ),
    _backtick_operator: () => token(seq("`", separated(".", NAME), "`")),

    _literal: ($) => choice($.number, $.character, $.boolean),
    boolean: () => choice("true", "false"),

    number: () => {
      const decimal = /[0-9][0-9_]*/;
      const hexadecimal = /[0-9a-fA-F][0-9a-fA-F_]*/;
      const exponent = (marks) => seq(marks, optional(/[-+]/), decimal);
      const integer = choice(decimal, seq(/0[xX]/, hexadecimal), /0[bB][01][01_]*/);
      const float = choice(
        seq(decimal, optional(seq(".", decimal)), optional(exponent(/[eE]/))),
        seq(/0[xX]/, hexadecimal, ".", hexadecimal, exponent(/[pP]/)),
      );
      return token(choice(seq(integer, optional(/[iu](8|16|32|64)/)), seq(float, optional(/f(16|32|64)/))));
    },

    character: () => /'([^'\\\n]|\\[^\n][0-9a-fA-F]*)'/,
    string: () => /"([^"\\\n]|\\[^\n])*"/,

    doc_comment: () => token(seq(/-- \|[^\n]*/, repeat(/\n[ \t]*--[^\n]*/))),
    comment: () => /--[^\n]*/,
  },
});
