// The tests of the connectors to servers are functions of shell scripts.
#pragma once

#include "tests/support/shell.h"

#include <criterion/criterion.h>

#define script_passes(name, calls) \
	expect_success(". \"$SOURCE/tests/" name ".sh\"\n%s", calls)
