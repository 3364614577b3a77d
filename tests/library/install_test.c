// The library as a user gets it: installed, found by pkg-config, and used by the examples.
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define INSTALLED(script) expect_success("%s", "source $SOURCE/tests/library/installed.sh\n" script)

static void install(void) {
	scratch_enter();
	setenv("BUILD", BUILD_DIR, 1);
}

TestSuite(installed, .init = install, .fini = scratch_leave);

Test(installed, has_the_headers_names_and_no_others) {
	INSTALLED("check_library");
}

Test(installed, has_manual_pages_and_completion) {
	need_program("man");
	INSTALLED("check_manual; check_completion");
}

Test(installed, builds_and_runs_the_examples) {
	INSTALLED("check_threads; check_word_count; check_exactly_once");
}
