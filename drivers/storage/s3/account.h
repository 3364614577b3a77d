// Where a bucket is and who asks for it. This comes from the environment and from nowhere else: no
// profile is read and no metadata service is asked.
#pragma once

#include <weir.h>

struct s3_account {
	// These point into the environment.
	const char *access_key;
	const char *secret_key;
	const char *session_token; // or NULL
	const char *region;
	const char *authorities; // the path of a file of certificates, or NULL for the system's
	char bucket_url[1024];   // without a last slash
};

int s3_account_read(const char *bucket, struct s3_account *account, struct weir_error *error);
// Whether a server's words repeat a secret.
bool s3_account_shows_in(const struct s3_account *account, const char *text);
