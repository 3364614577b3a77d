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

// A test skips without its program, so nothing else would show that `./run test` lacks one.
Test(installed, run_names_the_package_of_each_program_that_tests_need) {
	need_program("dpkg-query");
	expect_success(
		"grep -rhoP 'need_program\\(\"\\K[\\w-]+' $SOURCE/tests | sort -u >programs\n"
		"says programs '^tshark$'\n"
		"sed 's,.*,*bin/&\\n*bin/&.openmpi,' programs | { xargs dpkg-query -S 2>/dev/null "
		"|| true; } |\n"
		"  cut -d: -f1 | sort -u >packages\n"
		"says packages '^dpkg$'; tr -s '() \\t' '\\n' <$SOURCE/run >words\n"
		"exits 1 grep -vxF -e dpkg -f words packages");
}
