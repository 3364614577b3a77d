#include "drivers/connectors/files/write/folder.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <sys/inotify.h>
#include <unistd.h>

TestSuite(folder, .init = scratch_enter, .fini = scratch_leave);

// A node that is killed while it writes _SUCCESS leaves that file's draft behind.
Test(folder, a_crash_while_succeeding_leaves_the_last_commit_repeatable) {
	const struct weir_run run = {.id = "0123456789abcdef", .epoch = 1};
	const struct author author = {&run};
	const struct file_name part = part_name(&author, 1, ".txt");
	struct weir_error error;
	struct folder folder;
	struct file_name draft;
	uint64_t sequence = 0;
	cr_assert(folder_open(&folder, "out", &error) == 0);
	cr_assert(close(folder_draft(&folder, &author, &sequence, &draft, &error)) == 0);
	cr_assert(folder_commit(&folder, &draft, &part, &error) == 1);

	int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	cr_assert(inotify_add_watch(watch, "out", IN_CREATE) >= 0);
	cr_assert(folder_succeed(&folder, &author, (struct weir_bytes){0}, &error) == 0);
	_Alignas(struct inotify_event) char events[1024];
	cr_assert(read(watch, events, sizeof(events)) > 0);
	expect_success("mv out/_SUCCESS out/%s", ((struct inotify_event *)events)->name);

	cr_assert(folder_commit(&folder, &draft, &part, &error) == 1, "%s", error.text);
	close(watch);
	folder_close(&folder);
}
