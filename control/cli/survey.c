#include "control/cli/survey.h"

#include "control/cli/launch.h"

int with_survey(
	const struct arguments *arguments,
	int (*command)(const struct arguments *, const struct survey *, struct weir_error *),
	struct weir_error *error) {
	const bool has_job = arguments->operands[0] != NULL;
	if (!has_job && (flag_given(arguments, "node") || arguments->job.override_count > 0))
		return weir_reject(error, "--node and -D need a JOB");
	struct survey survey;
	if (survey_open(&survey, flag_text(arguments, "root"), error) != 0)
		return -1;
	struct job *job = has_job ? arguments_load_job(arguments, error) : NULL;
	survey.job = job;
	int result = -1;
	if (!has_job ||
	    (job != NULL &&
	     choose_node(job, flag_text(arguments, "node"), &survey.chosen, error) == 0))
		result = command(arguments, &survey, error);
	job_free(job);
	survey_close(&survey);
	return result;
}
