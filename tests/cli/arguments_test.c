#include "control/cli/command.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(arguments, .init = scratch_enter, .fini = scratch_leave);

static const struct weir_option flags[] = {
	FLAG_JSON,
	FLAG_NODE,
	{"record-size", WEIR_SIZE, "100", .min = 16},
	{0},
};
static const struct command command = {"try it", "JOB [DIR]", "", flags};
static struct arguments parsed;
static struct weir_error error;

#define parse(...) parse_words((char *[]){__VA_ARGS__, NULL})

// Returns the error's text, which is empty on success.
static const char *parse_words(char *const *words) {
	static const char *overrides[16];
	parsed = (struct arguments){&command};
	return arguments_parse(&parsed, words, overrides, &error) == 0 ? "" : error.text;
}

Test(arguments, flags_and_operands_mix_freely) {
	cr_assert_str_empty(
		parse("-Da=1", "--json", "job", "--record-size=1k", "-D", "b=2", "--flink-conf",
	              "f", "--node", "n", "--", "--dir"));
	cr_assert(flag_integer(&parsed, "json") && flag_integer(&parsed, "record-size") == 1024);
	cr_assert_str_eq(flag_text(&parsed, "node"), "n");
	cr_assert_str_eq(parsed.job.path, "job");
	cr_assert_str_eq(parsed.job.flink_conf, "f");
	cr_assert_str_eq(parsed.operands[1], "--dir");
	cr_assert(parsed.job.override_count == 2 && strcmp(parsed.job.overrides[1], "b=2") == 0);

	cr_assert_str_empty(parse("job"));
	cr_assert(
		!flag_given(&parsed, "record-size") && flag_integer(&parsed, "record-size") == 100);
	cr_assert(flag_text(&parsed, "node") == NULL && parsed.operands[1] == NULL);
}

Test(arguments, mistakes) {
	cr_assert_str_eq(parse("--json"), "JOB is missing; usage: weir try it JOB [DIR]");
	cr_assert(strstr(parse("a", "b", "c"), "unexpected argument \"c\""));
	cr_assert_str_eq(parse("a", "--jsno=1"), "unknown option --jsno; did you mean --json?");
	cr_assert_str_eq(parse("a", "--banana"), "unknown option --banana; --help lists them");
	cr_assert_str_eq(parse("a", "-json"), "unknown option -json; did you mean --json?");
	cr_assert_str_eq(parse("a", "--node", "--json"), "--node needs a value");
	cr_assert_str_eq(parse("a", "-D"), "-D needs a value");
	cr_assert_str_eq(
		parse("a", "--record-size", "8"),
		"--record-size: 8 is too small: the least is 16 B");
}

SHELL_TEST(arguments, the_program_helps_and_reports)

Test(arguments, the_program_knows_its_version) {
	shell_call("version_is", WEIR_VERSION);
}
