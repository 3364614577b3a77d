// An S3 endpoint on loopback that answers from a script, for the faults no real server has on cue.
#pragma once

#include "drivers/storage/storage.h"

#define MOCK_SECRET "mock/secret+key"
#define MOCK_TOKEN "mock-session-token=="
#define MOCK_STEPS_MAX 16

enum { MOCK_HANG_UP = -1, MOCK_CUT_SHORT = -2 };

struct mock_step {
	const char *request; // how its first line must start; NULL ends the script
	int status;
	const char *body;
	const char *header;
	bool returns_mark; // the latest that a request carried
};

struct mock {
	_Atomic int steps_done;
	_Atomic int connections;
	char heads[MOCK_STEPS_MAX][2048];
};

extern struct mock mock;

// Points the environment at the mock, and opens s3://bucket/job. Once in a test.
struct storage *mock_start(const struct mock_step *script);
// The head of a request that has come.
const char *mock_head(int step);
// Asserts that exactly the script's requests came, and frees the storage.
void mock_verify(struct storage *storage);

#define MOCK(...) mock_start((const struct mock_step[]){__VA_ARGS__, {NULL}})
#define S3_ERROR(code, message) "<Error><Code>" code "</Code><Message>" message "</Message></Error>"
