#include "drivers/connectors/files/read/magic_number.h"

#include "dataplane/base/units.h"

#include <string.h>

#define NOT_UTF8 \
	"the text is not UTF-8; set 'encoding' to the file's, such as windows-1252 or utf-16"
#define UNPACK_FIRST "; unpack it first, or set 'format: bytes' to carry it unchanged"

enum { BINARY_SAMPLE = 256, ESCAPE = 0x1b };

// No text starts with any of these.
static const struct {
	const char *bytes;
	const char *message; // NULL for bytes to step over
	// Matches only if the text also has NULs. Otherwise these two bytes may just start a bad
	// row.
	bool with_nuls;
} magic_numbers[] = {
	{"\xef\xbb\xbf"},
	{"\xff\xfe", NOT_UTF8, true},
	{"\xfe\xff", NOT_UTF8, true},
	{"\x1f\x8b",
         "the data is compressed with gzip; give the file a name that ends in .gz, or pipe it "
         "through `gzip -dc`"},
	{"\x28\xb5\x2f\xfd",
         "the data is compressed with zstd; give the file a name that ends in .zst, or pipe it "
         "through `zstd -dc`"},
	{"\xfd\x37zXZ", "the data is compressed with xz" UNPACK_FIRST},
	{"\x04\x22\x4d\x18", "the data is compressed with lz4" UNPACK_FIRST},
	{"BZh91AY&SY", "the data is compressed with bzip2" UNPACK_FIRST},
	{"PK\x03\x04", "the data is a zip archive, such as a workbook" UNPACK_FIRST},
	{"PAR1\x15", "the data is Parquet, which is binary; export it as CSV or JSON lines"},
};

int magic_number_check(struct read_buffer *buffer) {
	struct text_span *text = &buffer->text;
	for (size_t i = 0; i < COUNT_OF(magic_numbers); i++) {
		const char *bytes = magic_numbers[i].bytes;
		const size_t size = strlen(bytes);
		while (span_size(*text) < size && !text->final &&
		       memcmp(text->at, bytes, span_size(*text)) == 0) {
			int result = read_buffer_fill(buffer);
			if (result != 0)
				return result;
		}
		if (span_size(*text) < size || memcmp(text->at, bytes, size) != 0 ||
		    (magic_numbers[i].with_nuls && memchr(text->at, 0, span_size(*text)) == NULL))
			continue;
		if (magic_numbers[i].message != NULL)
			return weir_fail(buffer->error, "%s", magic_numbers[i].message);
		text->at += size;
		break;
	}
	return 0;
}

int refuse_encoding(const struct text_span *text, struct weir_error *error) {
	// Text in another encoding has no control characters, but for the NULs of UTF-16.
	for (size_t i = 0; i < min_u64(span_size(*text), BINARY_SAMPLE); i++) {
		uint8_t byte = text->at[i];
		if (byte != 0 && byte < ' ' && byte != ESCAPE && (byte < '\t' || byte > '\r'))
			return weir_fail(
				error,
				"the data is binary, not UTF-8 text; 'format: bytes' carries it "
				"unchanged");
	}
	return weir_fail(error, NOT_UTF8);
}
