// Checks this host, in general or for one job. It changes nothing.
#pragma once

#include "control/doctor/survey.h"

// Gives {"ok", "checks": [{"check", "status", "subject", "detail", "fix"}]}. A status is "ok",
// "warning" (weir runs, but slower or not on that device) or "failure" (the job cannot run).
// NULL when out of memory.
json_t *doctor_examine(const struct survey *survey);
