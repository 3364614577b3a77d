#include "control/lab/sweep/runner.h"

#include "control/base/json.h"
#include "drivers/os/children.h"
#include "drivers/os/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define WATCH_INTERVAL_US 20000
#define FIXED_WORDS_MAX 16
#define CANNOT_EXECUTE 127

static char *setting_word(const char *key, const char *value) {
	char *word = NULL;
	if (asprintf(&word, "%s%s=%s", sweep_key_is_flag(key) ? "" : "-D", key, value) < 0)
		_exit(CANNOT_EXECUTE);
	return word;
}

// Replaces this child process by `weir bench MODE`. A later flag overrides an earlier one, so the
// sweep's defaults come first.
static _Noreturn void
execute(const struct runner *runner, const struct sweep_cell *cell, bool dry, const char *node) {
	const struct sweep *sweep = runner->sweep;
	char *launcher = strdupa(dry || runner->launcher == NULL ? "" : runner->launcher);
	const char
		*words[strlen(launcher) + json_object_size(sweep->fixed) + SWEEP_AXES_MAX +
	               FIXED_WORDS_MAX];
	const char **next = words, *program = realpath("/proc/self/exe", NULL);
	for (char *word; (word = strtok_r(NULL, " ", &launcher)) != NULL;)
		*next++ = word;
	const char *const command[] = {
		program != NULL ? program : "weir",
		"bench",
		sweep->mode,
		"--json",
		"--seconds=1",
		"--warm-up=0.15"};
	next = mempcpy(next, command, sizeof(command));
	if (dry)
		*next++ = "--dry-run";
	if (strcmp(sweep->mode, "latency") == 0)
		*next++ = "--load=idle";
	if (node != NULL)
		*next++ = setting_word("--node", node);
	JSON_EACH_KEY (key, sweep->fixed)
		*next++ = setting_word(key, text_at(sweep->fixed, key));
	JSON_EACH_KEY (key, cell->settings)
		*next++ = setting_word(key, text_at(cell->settings, key));
	memcpy(next, (const char *[]){"--", sweep->job, NULL}, 3 * sizeof(*next));
	execvp(words[0], (char **)words);
	dprintf(STDERR_FILENO, "error: cannot run %s: %s\n", words[0], strerror(errno));
	_exit(CANNOT_EXECUTE);
}

// Once one has failed, or on a stop, the others are ended. Returns the first failure's wait status.
static int await_all(struct children *children, const struct stop_switch *stop, bool failed) {
	int first_failure = 0;
	for (bool told = false; children->alive > 0; usleep(WATCH_INTERVAL_US)) {
		for (int status = 0; children_reap(children, &status) >= 0;)
			first_failure = first_failure != 0 ? first_failure : status;
		const bool ending = failed || first_failure != 0 || stop->presses > 0;
		if (ending && (!told || stop->presses > 1))
			children_signal(children, told ? SIGKILL : SIGTERM);
		told = ending;
	}
	return first_failure;
}

static int explain(int messages, int status, struct weir_error *error) {
	char *text = sysfs_file("/proc/self/fd/%d", messages);
	const char *said = text != NULL ? text : "", *cause = strstr(said, "error: ");
	cause = cause != NULL ? cause + strlen("error: ") : said;
	if (WIFSIGNALED(status))
		weir_fail(error, "the process was killed: %s", strsignal(WTERMSIG(status)));
	else if (cause[0] == '\0')
		weir_fail(error, "the process ended with status %d", WEXITSTATUS(status));
	else
		(WEXITSTATUS(status) == WEIR_REJECTED ? weir_reject : weir_fail)(
			error, "%.*s", (int)strcspn(cause, "\n"), cause);
	free(text);
	return -1;
}

static json_t *read_result(int output, struct weir_error *error) {
	if (lseek(output, 0, SEEK_END) == 0)
		return json_null();
	lseek(output, 0, SEEK_SET);
	json_t *result = json_loadfd(output, JSON_DISABLE_EOF_CHECK, NULL);
	if (result == NULL)
		weir_fail(error, "the run printed something other than JSON");
	return result;
}

static int memory_file(void) {
	const int fd = memfd_create("weir-sweep", MFD_CLOEXEC);
	return fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0 ? fd : -1;
}

json_t *runner_run(
	const struct runner *runner, const struct sweep_cell *cell, bool dry,
	struct weir_error *error) {
	const int output = memory_file(), messages = memory_file(); // all children append to them
	struct children children = {0};
	int result = 0;
	if (output < 0 || messages < 0)
		result = weir_fail(error, "cannot make a file in memory: %s", strerror(errno));
	for (uint32_t i = 0; result == 0 && i < max_u64(runner->node_count, 1); i++) {
		const pid_t child = children_fork(&children, SIGTERM);
		if (child < 0)
			result = weir_fail(error, "cannot start a process: %s", strerror(errno));
		if (child != 0)
			continue;
		if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
		    dup2(output, STDOUT_FILENO) < 0 || dup2(messages, STDERR_FILENO) < 0)
			_exit(CANNOT_EXECUTE);
		execute(runner, cell, dry, runner->nodes[i]);
	}
	const int status = await_all(&children, runner->stop, result < 0);
	if (result == 0 && status != 0)
		result = explain(messages, status, error);
	json_t *printed = result == 0 ? read_result(output, error) : NULL;
	close(output);
	close(messages);
	return printed;
}
