#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define DATA_DIR SOURCE_DIR "/../shared/data"
#ifndef SCRIPT_SECONDS
#define SCRIPT_SECONDS "240"
#endif

static char scratch[] = "/tmp/weir-test-XXXXXX";

void scratch_enter(void) {
	char *path = NULL;
	cr_assert(mkdtemp(scratch) != NULL && chdir(scratch) == 0);
	cr_assert(
		asprintf(
			&path, BUILD_DIR ":" BUILD_DIR "/tests:%s:/usr/sbin:/sbin",
			getenv("PATH")) > 0);
	setenv("PATH", path, 1);
	setenv("WEIR_AUDIT", "1", 1);
	setenv("SOURCE", SOURCE_DIR, 1);
	setenv("DATA", DATA_DIR, 1);
	free(path);
}

void scratch_leave(void) {
	free(shell("cd / && rm -rf %s", scratch).output);
}

void put_file(const char *path, const char *format, ...) {
	FILE *file = fopen(path, "w");
	cr_assert(file != NULL, "cannot write %s", path);
	va_list arguments;
	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
	cr_assert(fclose(file) == 0);
}

static char *read_all(int fd) {
	struct stat status;
	cr_assert(fstat(fd, &status) == 0);
	char *text = calloc(status.st_size + 1, 1);
	cr_assert(text != NULL && pread(fd, text, status.st_size, 0) == status.st_size);
	return text;
}

struct outcome shell(const char *format, ...) {
	char *script = NULL;
	va_list arguments;
	va_start(arguments, format);
	cr_assert(vasprintf(&script, format, arguments) >= 0);
	va_end(arguments);

	int output = memfd_create("output", MFD_CLOEXEC);
	pid_t child = fork();
	if (child == 0) {
		setpgid(0, 0);
		dup2(output, STDOUT_FILENO);
		dup2(output, STDERR_FILENO);
		setenv("BASH_ENV", SOURCE_DIR "/tests/support/functions.sh", 1);
		if (freopen("/dev/null", "r", stdin) != NULL)
			execlp("timeout", "timeout", SCRIPT_SECONDS, "bash", "-c", script, NULL);
		_exit(127);
	}
	int status = 0;
	cr_assert(child > 0 && waitpid(child, &status, 0) == child);
	kill(-child, SIGKILL);
	struct outcome outcome = {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_all(output)};
	close(output);
	free(script);
	return outcome;
}

void expect_outcome(struct outcome got, int status, const char *text, const char *file, int line) {
	const bool met = got.status == status && strstr(got.output, text) != NULL;
	cr_expect(
		met, "%s:%d: wanted status %d and \"%s\", got %d:\n%.6000s", file, line, status,
		text, got.status, got.output);
	free(got.output); // or LeakSanitizer would add its report to every failure
	if (!met)
		criterion_abort_test();
}

void need_root(void) {
	if (geteuid() != 0)
		cr_skip_test("needs root");
}

void need_program(const char *name) {
	struct outcome found = shell("command -v %s", name);
	free(found.output);
	if (found.status != 0)
		cr_skip_test("needs the program %s", name);
}

void need_data(const char *name) {
	char path[4096];
	snprintf(path, sizeof(path), DATA_DIR "/%s", name);
	if (access(path, R_OK) != 0)
		cr_skip_test("needs the public data file %s", name);
}
