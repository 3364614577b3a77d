// Shell tests that can call the functions of files/functions.sh.
#pragma once

#include "tests/support/shell.h"

#include <criterion/criterion.h>

#define WITH_FUNCTIONS ". \"$SOURCE/tests/files/functions.sh\"\n%s"
#define files_pass(script) expect_success(WITH_FUNCTIONS, script)
#define files_fail(status, text, script) expect_exit(status, text, WITH_FUNCTIONS, script)

// A test that is the function test_NAME of a script in this folder.
#define FILES_SCRIPT(suite, file, name) \
	Test(suite, name) { \
		files_pass(". \"$SOURCE/tests/files/" file "\"; test_" #name); \
	}
