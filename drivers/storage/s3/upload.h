// storage_ops' uploads: one PUT for a small object, and a multipart upload for a large one.
#pragma once

#include "drivers/storage/backend/backend.h"

struct upload *
s3_upload_create(struct storage *storage, const char *name, struct weir_error *error);
int s3_upload_append(struct upload *upload, struct weir_bytes bytes, struct weir_error *error);
int s3_upload_finish(struct upload *upload, struct weir_error *error);
void s3_upload_abandon(struct upload *upload);
