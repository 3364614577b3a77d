// Real jobs against SeaweedFS. It takes seconds to start, so one server serves the whole story.
#include "tests/support/shell.h"

#include <criterion/criterion.h>

TestSuite(s3_server, .init = scratch_enter, .fini = scratch_leave);

Test(s3_server, jobs_live_on_s3) {
	struct outcome found = shell(". \"$SOURCE/tests/s3/functions.sh\"; command -v weed");
	free(found.output);
	if (found.status != 0)
		cr_skip_test("needs SeaweedFS, which ./run test installs where micromamba exists");
	expect_success(". \"$SOURCE/tests/s3/story.sh\"");
}
