// The tests of the connectors to servers are functions of the shell scripts beside this file.
#pragma once

#include "tests/support/shell.h"

#include <criterion/criterion.h>

#define script_passes(name, calls) \
	expect_success(". \"$SOURCE/tests/servers/" name ".sh\"\n%s", calls)
