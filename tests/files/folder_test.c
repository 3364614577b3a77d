#include "drivers/connectors/files/write/folder.h"
#include "tests/support/seccomp.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

TestSuite(folder, .init = scratch_enter, .fini = scratch_leave);

// A node that is killed while it writes _SUCCESS leaves that file's draft behind.
Test(folder, a_crash_while_succeeding_leaves_the_last_commit_repeatable) {
	const struct weir_run run = {.id = "0123456789abcdef", .epoch = 1};
	const struct writer_id writer = {&run};
	const struct file_name part = part_name(&writer, 1, ".txt");
	struct weir_error error;
	struct folder folder = {"out", writer, &error};
	struct file_name draft;
	cr_assert(folder_open(&folder) == 0);
	cr_assert(close(folder_draft(&folder, &draft)) == 0);
	cr_assert(folder_commit(&folder, &draft, &part) == 1);

	folder.sequence = 0; // as in the new folder that `succeed` opens
	int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	cr_assert(inotify_add_watch(watch, "out", IN_CREATE) >= 0);
	cr_assert(folder_succeed(&folder, (struct weir_bytes){0}) == 0);
	_Alignas(struct inotify_event) char events[1024];
	cr_assert(read(watch, events, sizeof(events)) > 0);
	const char *draft_name = ((struct inotify_event *)events)->name;
	cr_assert(chdir("out") == 0 && rename("_SUCCESS", draft_name) == 0 && chdir("..") == 0);

	cr_assert(folder_commit(&folder, &draft, &part) == 1, "%s", error.text);
	close(watch);
	folder_close(&folder);
}

#define RACES 100

struct racer {
	struct weir_run run;
	const char *path;
	bool has_rows; // else its first result is _SUCCESS
	pthread_barrier_t *start;
	bool won;
	struct weir_error error;
};

static void *race(void *argument) {
	struct racer *racer = argument;
	const struct writer_id writer = {&racer->run};
	const struct file_name part = part_name(&writer, racer->run.epoch, ".txt");
	struct weir_error *error = &racer->error;
	struct folder folder = {racer->path, writer, error};
	struct file_name draft;
	if (folder_open(&folder) == 0)
		close(folder_draft(&folder, &draft));
	pthread_barrier_wait(racer->start);
	racer->won = racer->has_rows ? folder_commit(&folder, &draft, &part) == 1
				     : folder_succeed(&folder, (struct weir_bytes){0}) == 0;
	folder_close(&folder);
	return NULL;
}

static void expect_one_winner(struct racer one, struct racer other) {
	pthread_barrier_t start;
	pthread_t thread;
	pthread_barrier_init(&start, NULL, 2);
	one.start = other.start = &start;
	cr_assert(pthread_create(&thread, NULL, race, &other) == 0);
	race(&one);
	pthread_join(thread, NULL);
	pthread_barrier_destroy(&start);
	const struct weir_error *error = one.won ? &other.error : &one.error;
	cr_assert(one.won != other.won, "in %s", one.path);
	cr_assert(error->fault == WEIR_REJECTED, "%s", error->text);
}

// Every third race is between two restores of one savepoint, which share the run's id.
static void race_for_empty_folders(void) {
	for (int i = 0; i < RACES; i++) {
		char path[16];
		snprintf(path, sizeof(path), "out-%d", i);
		struct racer one = {{.id = "0123456789abcdef", .epoch = 1}, path, true};
		struct racer other = {{.id = "fedcba9876543210", .epoch = 2}, path, i % 3 != 1};
		if (i % 3 == 2)
			memcpy(other.run.id, one.run.id, sizeof(one.run.id));
		expect_one_winner(one, other);
	}
	shell_call("no_lock_is_left");
}

Test(folder, only_one_of_two_runs_gets_an_empty_folder) {
	race_for_empty_folders();
}

Test(folder, only_one_of_two_runs_gets_an_empty_folder_without_flock) {
	refuse_system_call(SYS_flock, ENOLCK);
	race_for_empty_folders();
	const struct weir_run run = {.id = "0123456789abcdef", .epoch = 1};
	struct weir_error error;
	struct folder folder = {"out", {&run}, &error};
	cr_assert(folder_open(&folder) == 0);
	int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	cr_assert(inotify_add_watch(watch, "out", IN_CREATE) >= 0);
	cr_assert(folder_succeed(&folder, (struct weir_bytes){0}) == 0);
	char events[1024];
	ssize_t size = read(watch, events, sizeof(events));
	cr_assert(size > 0 && memmem(events, size, ".lock-held", strlen(".lock-held")) != NULL);
	close(watch);
	folder_close(&folder);
}

SHELL_TEST(folder, a_lock_that_a_crash_left_is_no_obstacle)
