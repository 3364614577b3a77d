#include "drivers/connectors/files/read/filter.h"

#include "dataplane/base/buffer.h"
#include "dataplane/base/error.h"

#define ZLIB_CONST
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

enum { GZIP_WRAPPER = 16 };

struct gzip_state {
	z_stream stream;
	bool after_member;
};

static void *gzip_open(const char *encoding, struct weir_error *error) {
	(void)encoding;
	struct gzip_state *gzip = calloc(1, sizeof(*gzip));
	if (gzip != NULL && inflateInit2(&gzip->stream, MAX_WBITS + GZIP_WRAPPER) == Z_OK)
		return gzip;
	free(gzip);
	error_no_memory(error);
	return NULL;
}

static ssize_t gzip_step(struct filter *filter, uint8_t *output, size_t room) {
	struct gzip_state *gzip = filter->state;
	z_stream *stream = &gzip->stream;
	// Tapes and block devices pad a file with zeros, and gzip ignores them.
	while (stream->total_in == 0 && gzip->after_member && filter->input.size > 0 &&
	       *(const uint8_t *)filter->input.data == 0)
		bytes_take(&filter->input, 1);
	stream->next_in = filter->input.data;
	stream->avail_in = filter->input.size;
	stream->next_out = output;
	stream->avail_out = room;
	int status = inflate(stream, Z_NO_FLUSH);
	gzip->after_member |= status == Z_STREAM_END;
	if (status == Z_STREAM_END)
		inflateReset(stream); // another member may follow
	else if (status != Z_OK && status != Z_BUF_ERROR)
		return weir_fail(
			filter->error, "bad gzip data: %s",
			stream->msg ? stream->msg : zError(status));
	filter->midway = stream->total_in > 0;
	bytes_take(&filter->input, filter->input.size - stream->avail_in);
	return room - stream->avail_out;
}

static void gzip_close(void *state) {
	inflateEnd(&((struct gzip_state *)state)->stream);
	free(state);
}

const struct filter_kind gzip_filter = {
	"the gzip data is cut short", gzip_open, gzip_step, gzip_close};

static void *zstd_open(const char *encoding, struct weir_error *error) {
	(void)encoding;
	ZSTD_DStream *stream = ZSTD_createDStream();
	if (stream == NULL)
		error_no_memory(error);
	else // as `zstd --long=31` needs; only the part of a window that is filled takes memory
		ZSTD_DCtx_setParameter(
			stream, ZSTD_d_windowLogMax,
			ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
	return stream;
}

static ssize_t zstd_step(struct filter *filter, uint8_t *output, size_t room) {
	ZSTD_inBuffer from = {filter->input.data, filter->input.size, 0};
	ZSTD_outBuffer to = {output, room, 0};
	size_t status = ZSTD_decompressStream(filter->state, &to, &from);
	if (ZSTD_isError(status))
		return weir_fail(filter->error, "bad zstd data: %s", ZSTD_getErrorName(status));
	if (from.pos > 0 || to.pos > 0)
		filter->midway = status != 0;
	bytes_take(&filter->input, from.pos);
	return to.pos;
}

static void zstd_close(void *state) {
	ZSTD_freeDStream(state);
}

const struct filter_kind zstd_filter = {
	"the zstd data is cut short", zstd_open, zstd_step, zstd_close};

static void *encoding_open(const char *encoding, struct weir_error *error) {
	iconv_t converter = iconv_open("UTF-8", encoding);
	if (converter != (iconv_t)-1)
		return converter;
	weir_fail(error, "unknown encoding '%s'; `iconv -l` lists the known ones", encoding);
	return NULL;
}

static ssize_t encoding_step(struct filter *filter, uint8_t *output, size_t room) {
	char *from = (char *)filter->input.data;
	char *to = (char *)output;
	size_t left = room;
	// The text before a bad byte goes out first, so that the error names the right line.
	if (iconv(filter->state, &from, &filter->input.size, &to, &left) == (size_t)-1 &&
	    errno == EILSEQ && left == room)
		return weir_fail(
			filter->error, "the text is not in the encoding that 'encoding' names");
	filter->input.data = from;
	filter->midway = filter->input.size > 0;
	return room - left;
}

static void encoding_close(void *state) {
	iconv_close(state);
}

const struct filter_kind encoding_filter = {
	"the text ends inside a character", encoding_open, encoding_step, encoding_close};
