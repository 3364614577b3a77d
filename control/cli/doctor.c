#include "control/doctor/doctor.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/cli/commands.h"
#include "control/cli/console.h"
#include "control/cli/survey.h"
#include "dataplane/base/error.h"

static void print_checks(const json_t *checks) {
	const char *heading = NULL;
	JSON_EACH (check, checks) {
		if (heading == NULL || !text_at_is(check, "subject", heading))
			printf("%s\n", ESCAPED(heading = text_at(check, "subject")));
		printf("  %-8s %-15s %s\n", text_at(check, "status"), text_at(check, "check"),
		       ESCAPED(text_at(check, "detail")));
		if (!text_at_is(check, "fix", ""))
			printf("  %-24s $ %s\n", "", ESCAPED(text_at(check, "fix")));
	}
}

static int
report(const struct arguments *arguments, const struct survey *survey, struct weir_error *error) {
	json_t *result = doctor_examine(survey);
	if (result == NULL)
		return error_no_memory(error);
	const bool ok = true_at(result, "ok");
	if (!flag_integer(arguments, "json")) {
		print_checks(json_object_get(result, "checks"));
		json_decref(result);
	} else if (console_print_json(result, error) != 0) {
		return -1;
	}
	return ok ? 0 : WEIR_FAILED;
}

static int doctor(const struct arguments *arguments, struct weir_error *error) {
	return with_survey(arguments, report, error);
}

const struct command doctor_command = {
	.name = "doctor",
	.usage = "[JOB]",
	.help = "Check this host, changing nothing, and say how to fix what is wrong",
	.flags = (const struct weir_option[]){FLAG_NODE, FLAG_ROOT, FLAG_JSON, {0}},
	.run = doctor,
};
