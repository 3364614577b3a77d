#include "dataplane/format/text.h"

#include "dataplane/base/units.h"
#include <ctype.h>

enum { EXCERPT_MAX = 80 };

int text_excerpt_size(struct weir_bytes text) {
	return text_utf8_size((struct weir_bytes){text.data, min_u64(text.size, EXCERPT_MAX)});
}

// The size of the multi-byte character at `at` (RFC 3629), or 0.
static size_t sequence_size(const uint8_t *at, size_t left) {
	size_t size = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
	if (at[0] < 0xc2 || at[0] > 0xf4 || left < size)
		return 0;
	uint8_t lowest = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
	uint8_t highest = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
	if (at[1] < lowest || at[1] > highest)
		return 0;
	for (size_t i = 2; i < size; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
	}
	return size;
}

size_t text_utf8_size(struct weir_bytes text) {
	const uint8_t *bytes = text.data;
	size_t at = 0;
	while (at < text.size) {
		uint64_t word = 0;
		if (text.size - at >= sizeof(word)) {
			memcpy(&word, bytes + at, sizeof(word));
			if ((word & UINT64_C(0x8080808080808080)) == 0) {
				at += sizeof(word);
				continue;
			}
		}
		size_t size = bytes[at] < 0x80 ? 1 : sequence_size(bytes + at, text.size - at);
		if (size == 0)
			break;
		at += size;
	}
	return at;
}

// Returns the next character that counts in a name, in lower case, or -1 at the end.
static int next_letter(struct weir_bytes name, size_t *at) {
	while (*at < name.size) {
		uint8_t byte = ((const uint8_t *)name.data)[(*at)++];
		if (!is_blank(byte) && byte != '_')
			return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
	}
	return -1;
}

bool names_alike(struct weir_bytes a, struct weir_bytes b) {
	for (size_t in_a = 0, in_b = 0;;) {
		int letter = next_letter(a, &in_a);
		if (letter != next_letter(b, &in_b))
			return false;
		if (letter < 0)
			return true;
	}
}

char *text_strip(char *string) {
	for (size_t size = strlen(string); size > 0 && isspace((uint8_t)string[size - 1]);)
		string[--size] = '\0';
	return string + strspn(string, " \t\r\n");
}
