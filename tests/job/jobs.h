// Loads jobs from text, with small operators that each stand for a few traits.
#pragma once

#include "control/job/job.h"
#include "tests/support/shell.h"

#define PIPELINE "stages:\n- {name: in, op: source}\n- {name: out, op: sink, from: in}\n"

extern const struct weir_operator *const test_operators[];
extern char stage_calls[256]; // "prepare NAME;" and so on, for the operator "watched"

// The text is read as job.yaml, and is followed by -D values. NULL reads that file itself. A
// flink.yaml in the current folder is used as --flink-conf.
#define load(...) load_job((const char *const[]){__VA_ARGS__, NULL})
#define expect_refusal(message, ...) \
	expect_job_refused(message, (const char *const[]){__VA_ARGS__, NULL})

// The job lasts until the next call.
struct job *load_job(const char *const *words);
void expect_job_refused(const char *message, const char *const *words);
