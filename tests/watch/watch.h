#pragma once

#include "tests/support/shell.h"

#include <criterion/criterion.h>

// Runs a script that can call functions.sh. It is not a format.
#define expect_watching(script) \
	expect_success("%s", "source \"$SOURCE/tests/watch/functions.sh\"\n" script)
