// gzip, zstd and iconv behind one interface: bytes in, bytes out.
#pragma once

#include <sys/types.h>
#include <weir.h>

struct filter {
	const struct filter_kind *kind;
	void *state;
	struct weir_error *error;
	uint8_t *memory; // holds `input`
	struct weir_bytes input;
	bool drained; // no more input will come
	bool midway;  // the input may not end here
};

struct filter_kind {
	const char *cut_short; // the error for input that is truncated
	// NULL on failure.
	void *(*open)(const char *encoding, struct weir_error *error);
	// Takes from the filter's `input` and sets its `midway`. Returns the size of the output, or
	// -1.
	ssize_t (*step)(struct filter *filter, uint8_t *output, size_t room);
	void (*close)(void *state);
};

extern const struct filter_kind gzip_filter;
extern const struct filter_kind zstd_filter;
extern const struct filter_kind encoding_filter; // to UTF-8
