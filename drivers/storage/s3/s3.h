// Checkpoint storage in an S3 bucket, reached as the AWS_* environment variables say.
#pragma once

#include "drivers/storage/backend/backend.h"

// Both take s3://BUCKET/PREFIX, contact nothing, and refuse it in a build without S3.
int s3_check(const char *location, struct weir_error *error);
struct storage *s3_storage_new(const char *location, struct weir_error *error);
