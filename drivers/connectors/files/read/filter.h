// gzip, zstd and iconv behind one interface: bytes in, bytes out.
#pragma once

#include <sys/types.h>
#include <weir.h>

struct filter_kind {
	const char *cut_short; // what to say when the input ends midway
	// NULL on failure.
	void *(*open)(const char *encoding, struct weir_error *error);
	// Takes from `input` and returns how many bytes it has put in `output`, or -1. Sets
	// `midway` to whether the input may not end here.
	ssize_t (*step)(
		void *state, struct weir_bytes *input, uint8_t *output, size_t room, bool *midway,
		struct weir_error *error);
	void (*close)(void *state);
};

extern const struct filter_kind gzip_filter;
extern const struct filter_kind zstd_filter;
extern const struct filter_kind encoding_filter; // to UTF-8
