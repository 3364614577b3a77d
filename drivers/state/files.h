// The files of a database's image, on their way to and from a checkpoint. As in kv_store_ops.
#pragma once

#include "dataplane/state/kv_store.h"

int files_each(const char *folder, kv_file_visitor *visit, void *context, struct weir_error *error);
int files_read(
	const char *folder, const char *name, keyed_sink *sink, void *context,
	struct weir_error *error);
// Makes the folder if need be.
int files_add(
	const char *folder, const char *name, struct weir_bytes content, struct weir_error *error);
