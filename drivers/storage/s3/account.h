// Where a bucket is, as the environment gives it.
#pragma once

#include <weir.h>

struct s3_account {
	// These two point into the environment.
	const char *region;
	const char *authorities; // the path of a file of certificates, or NULL for the system's
	char bucket_url[1024];   // without a last slash
};

int s3_account_read(const char *bucket, struct s3_account *account, struct weir_error *error);
// Rejects text that cannot go into a request's head, calling it `name`.
int s3_check_header_text(const char *name, const char *text, struct weir_error *error);
