// Every command, by the name of its `const struct command`, in the order of `weir --help`.
#pragma once

#include "control/cli/command.h"

// clang-format off
#define COMMANDS(X) \
	X(doctor_command) \
	X(topology_command) \
	X(keygen_command) \
	/* end */
// clang-format on

#define DECLARE_COMMAND(name) extern const struct command name;
COMMANDS(DECLARE_COMMAND)
