#include "tests/fuzz/edit.h"

#include "dataplane/base/units.h"

#include <stdlib.h>

#define INSERTED_MAX 32

bool fuzz_edit_next(struct weir_bytes *input, struct fuzz_edit *edit) {
	uint8_t size = 0;
	if (!bytes_read(input, edit, offsetof(struct fuzz_edit, removed) + 1) ||
	    !bytes_read(input, &size, 1))
		return false;
	edit->inserted.size = min_u64(size % INSERTED_MAX, input->size);
	edit->inserted.data = bytes_take(input, edit->inserted.size);
	return true;
}

void fuzz_edit_apply(const struct fuzz_edit *edit, struct buffer *content) {
	struct weir_bytes rest = buffer_bytes(content);
	struct buffer edited = {0};
	size_t offset = edit->offset % (rest.size + 1);
	buffer_append(&edited, bytes_take(&rest, offset), offset);
	buffer_append(&edited, edit->inserted.data, edit->inserted.size);
	bytes_take(
		&rest,
		min_u64(edit->kind % 2 == 0 ? edit->inserted.size : edit->removed, rest.size));
	buffer_append(&edited, rest.data, rest.size);
	buffer_free(content);
	*content = edited;
}

void fuzz_expect_explained(const struct weir_error *error) {
	if (error->fault == 0 || error->text[0] == '\0')
		abort();
}
