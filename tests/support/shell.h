// End-to-end tests drive real processes as a user would: from a shell, in an empty folder.
// The shell of NAME_test.c is in NAME.sh beside it, as functions that call.sh runs.
#pragma once

#include <criterion/criterion.h>
#include <weir.h>

// Use as TestSuite(name, .init = scratch_enter, .fini = scratch_leave). The test then runs in a new
// folder, with the build's programs on PATH, $SOURCE as the project, $BUILD as its build and $DATA
// as the public data.
void scratch_enter(void);
void scratch_leave(void);

void put_file(const char *path, const char *format, ...) WEIR_PRINTF(2, 3);

// Registers the shell function `name` as a test. Any further arguments are calls of the need_
// functions below.
#define SHELL_TEST(suite, name, ...) \
	Test(suite, name) { \
		__VA_ARGS__; \
		shell_call(#name); \
	}

// For tests that are partly in C. Each takes a function's name and its arguments.
//
// shell_call fails the test, showing the output, unless the function succeeds. shell_succeeds only
// says whether it did. Both end whatever the function has left running. shell_exec replaces the
// calling process with the function.
#define shell_call(...) shell_call_beside(__FILE__, SHELL_WORDS(__VA_ARGS__))
#define shell_succeeds(...) shell_succeeds_beside(__FILE__, SHELL_WORDS(__VA_ARGS__))
#define shell_exec(...) shell_exec_beside(__FILE__, SHELL_WORDS(__VA_ARGS__))

#define SHELL_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
void shell_call_beside(const char *test_file, const char *const *words);
bool shell_succeeds_beside(const char *test_file, const char *const *words);
_Noreturn void shell_exec_beside(const char *test_file, const char *const *words);

// These skip the test, saying why, unless the need is met.
void need_root(void);
void need_program(const char *name);
void need_data(const char *name);
void need_rocksdb(void);
// The test's shell functions then run in a mount namespace of their own, which takes root.
void need_own_mounts(void);
