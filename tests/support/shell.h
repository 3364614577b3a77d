// End-to-end tests drive real processes as a user would: from a shell, in an empty folder.
#pragma once

#include <weir.h>

// Use as TestSuite(name, .init = scratch_enter, .fini = scratch_leave). The test then runs in a new
// folder, with the build's programs on PATH, $SOURCE as the project and $DATA as the public data.
void scratch_enter(void);
void scratch_leave(void);

void put_file(const char *path, const char *format, ...) WEIR_PRINTF(2, 3);

struct outcome {
	int status;
	char *output; // stdout and stderr together
};

// Runs bash with `set -e -o pipefail` and the functions of support/functions.sh. Whatever it
// started is ended when it returns.
struct outcome shell(const char *format, ...) WEIR_PRINTF(1, 2);

// Fail the test, showing the output, unless the status is right and the output holds `text`.
#define expect_exit(status, text, ...) \
	expect_outcome(shell(__VA_ARGS__), status, text, __FILE__, __LINE__)
#define expect_success(...) expect_exit(0, "", __VA_ARGS__)
void expect_outcome(struct outcome got, int status, const char *text, const char *file, int line);

// Skip the test, saying why, unless the need is met.
void need_root(void);
void need_program(const char *name);
void need_data(const char *name);
