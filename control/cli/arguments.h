// Reads the words after a command's name.
#pragma once

#include "control/cli/command.h"

// `arguments` comes with its command set. `words` ends with NULL, and `overrides` has room for as
// many as there are words.
int arguments_parse(
	struct arguments *arguments, char *const *words, const char **overrides,
	struct weir_error *error);
bool command_takes_job(const struct command *command);
