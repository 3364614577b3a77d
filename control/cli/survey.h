// What `weir doctor` and `weir topology` share: their arguments.
#pragma once

#include "control/cli/command.h"
#include "control/doctor/survey.h"

#define FLAG_ROOT \
	{ "root", WEIR_TEXT, .help = "Read a copy of another machine's /sys and /proc" }

// Runs `command` on the survey that JOB, --node and --root describe, and returns its result.
int with_survey(
	const struct arguments *arguments,
	int (*command)(const struct arguments *, const struct survey *, struct weir_error *),
	struct weir_error *error);
