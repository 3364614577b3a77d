// Explains a libyaml syntax error, and names the likely editing mistake.
#pragma once

#include <weir.h>
#include <yaml.h>

// `text` is what the parser was given, with a NUL after it. Fills in the error, and returns the
// line that it is about, from 0.
size_t syntax_explain(const yaml_parser_t *parser, const char *text, struct weir_error *error);
