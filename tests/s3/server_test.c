#include "tests/support/shell.h"

static void need_seaweedfs(void) {
	if (!shell_succeeds("has_seaweedfs"))
		cr_skip_test("needs SeaweedFS, which ./run test installs where micromamba exists");
}

TestSuite(s3_server, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(s3_server, jobs_live_on_s3, need_seaweedfs())
