#include "control/lab/sweep/runner.h"

#include "dataplane/base/error.h"
#include "drivers/os/clock.h"
#include "drivers/os/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROCESSES_MAX 64
#define WATCH_INTERVAL (20 * MILLISECOND)
#define CANNOT_EXECUTE 127

struct cell_processes {
	pid_t children[PROCESSES_MAX];
	uint32_t count;
	int output; // files in memory, which all the children append to
	int messages;
};

static void add_words(json_t *words, const char *text, const char *separators) {
	for (size_t size = 0; text != NULL && *(text += strspn(text, separators)) != '\0';
	     text += size)
		json_array_append_new(
			words, json_stringn_nocheck(text, size = strcspn(text, separators)));
}

static void add_setting(json_t *words, const char *key, const char *value) {
	json_array_append_new(
		words, json_sprintf("%s%s=%s", sweep_key_is_flag(key) ? "" : "-D", key, value));
}

// A later flag overrides an earlier one, so the defaults of a sweep come first.
static json_t *
command_line(const struct runner *runner, uint32_t cell, bool dry, const char *node) {
	const struct sweep *sweep = runner->sweep;
	char program[PATH_MAX] = "";
	json_t *words = json_array(), *settings = sweep_settings(sweep, cell), *value = NULL;
	add_words(words, dry ? NULL : runner->launcher, " ");
	json_array_append_new(
		words,
		json_string_nocheck(
			realpath("/proc/self/exe", program) != NULL ? program : "weir"));
	add_words(words, "bench", " ");
	add_words(words, sweep->mode, " ");
	add_words(words, dry ? "--dry-run --json" : "--json", " ");
	add_words(words, "--seconds=1 --warm-up=0.15", " ");
	add_words(words, strcmp(sweep->mode, "latency") == 0 ? "--load=idle" : NULL, " ");
	if (node != NULL)
		add_setting(words, "--node", node);
	for (const struct item *item = sweep->fixed != NULL ? sweep->fixed->first : NULL;
	     item != NULL; item = item->next)
		add_setting(words, item->key, item->text);
	const char *key = NULL;
	json_object_foreach (settings, key, value)
		add_setting(words, key, json_string_value(value));
	json_decref(settings);
	add_words(words, "--", " ");
	add_words(words, sweep->job, "");
	return words;
}

static _Noreturn void
be_child(const struct cell_processes *processes, const json_t *words, pid_t parent) {
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	char **argv = calloc(json_array_size(words) + 1, sizeof(*argv));
	for (size_t i = 0; argv != NULL && i < json_array_size(words); i++)
		argv[i] = (char *)json_string_value(json_array_get(words, i));
	if (argv != NULL && argv[0] != NULL && getppid() == parent &&
	    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
	    dup2(processes->output, STDOUT_FILENO) >= 0 &&
	    dup2(processes->messages, STDERR_FILENO) >= 0) {
		execvp(argv[0], argv);
		dprintf(STDERR_FILENO, "error: cannot run %s: %s\n", argv[0], strerror(errno));
	}
	_exit(CANNOT_EXECUTE);
}

// Takes the words.
static int start(struct cell_processes *processes, json_t *words, struct weir_error *error) {
	const pid_t parent = getpid(), child = fork();
	if (child == 0)
		be_child(processes, words, parent);
	json_decref(words);
	if (child < 0)
		return weir_fail(error, "cannot start a process: %s", strerror(errno));
	processes->children[processes->count++] = child;
	return 0;
}

// Once one has failed, or on a stop, the others are ended. Returns the first failure's status.
static int
await_all(struct cell_processes *processes, const struct stop_switch *stop, bool failed) {
	const struct timespec pause = clock_span(WATCH_INTERVAL);
	int first_failure = 0;
	for (bool told = false; processes->count > 0; nanosleep(&pause, NULL)) {
		for (uint32_t i = processes->count; i-- > 0;) {
			int status = 0;
			if (waitpid(processes->children[i], &status, WNOHANG) == 0)
				continue;
			processes->children[i] = processes->children[--processes->count];
			first_failure = first_failure != 0 ? first_failure : status;
		}
		const bool ending = failed || first_failure != 0 || stop->presses > 0;
		for (uint32_t i = 0; ending && (!told || stop->presses > 1) && i < processes->count;
		     i++)
			kill(processes->children[i], told ? SIGKILL : SIGTERM);
		told = ending;
	}
	return first_failure;
}

static int explain(const struct cell_processes *processes, int status, struct weir_error *error) {
	char *text = sysfs_file("/proc/self/fd/%d", processes->messages);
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

static json_t *read_result(const struct cell_processes *processes, struct weir_error *error) {
	if (lseek(processes->output, 0, SEEK_END) == 0)
		return json_null();
	lseek(processes->output, 0, SEEK_SET);
	json_t *result = json_loadfd(processes->output, JSON_DISABLE_EOF_CHECK, NULL);
	if (result == NULL)
		weir_fail(error, "the run printed something other than JSON");
	return result;
}

static int memory_file(void) {
	const int fd = memfd_create("weir-sweep", MFD_CLOEXEC);
	return fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0 ? fd : -1;
}

json_t *runner_run(const struct runner *runner, uint32_t cell, bool dry, struct weir_error *error) {
	struct cell_processes processes = {.output = memory_file(), .messages = memory_file()};
	json_t *nodes = json_array();
	add_words(nodes, runner->nodes, ", ");
	int result = 0;
	if (processes.output < 0 || processes.messages < 0)
		result = weir_fail(error, "cannot make a file in memory: %s", strerror(errno));
	else if (json_array_size(nodes) > PROCESSES_MAX)
		result = weir_reject(error, "--node takes %d names at most", PROCESSES_MAX);
	for (size_t i = 0; result == 0 && i < max_u64(json_array_size(nodes), 1); i++)
		result = start(
			&processes,
			command_line(
				runner, cell, dry, json_string_value(json_array_get(nodes, i))),
			error);
	json_decref(nodes);
	const int status = await_all(&processes, runner->stop, result < 0);
	if (result == 0 && status != 0)
		result = explain(&processes, status, error);
	json_t *printed = result == 0 ? read_result(&processes, error) : NULL;
	close(processes.output);
	close(processes.messages);
	return printed;
}
