#include "drivers/connectors/files/read/csv_scan.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { FIELDS = 6, FIELD_MAX = 90, ROW_MAX = FIELDS * (2 * FIELD_MAX + 3) + 2 };

struct sample {
	char fields[FIELDS][FIELD_MAX];
	uint8_t text[ROW_MAX];
	size_t size;
};

static void make_sample(struct sample *sample, unsigned *seed) {
	*sample = (struct sample){0};
	for (int i = 0; i < FIELDS; i++) {
		bool quoted = rand_r(seed) % 2;
		const char *letters = quoted ? "ab;\"\n\r" : "abcd, ";
		if (quoted)
			sample->text[sample->size++] = '"';
		for (int at = 0, size = rand_r(seed) % FIELD_MAX; at < size; at++) {
			char letter = sample->fields[i][at] = letters[rand_r(seed) % 6];
			sample->text[sample->size++] = letter;
			if (letter == '"')
				sample->text[sample->size++] = '"';
		}
		if (quoted)
			sample->text[sample->size++] = '"';
		sample->text[sample->size++] = i + 1 < FIELDS ? ';' : '\r';
	}
	sample->text[sample->size++] = '\n';
}

Test(csv_scan, a_row_cut_anywhere_is_incomplete_and_whole_gives_its_fields) {
	unsigned seed = 1;
	for (int round = 0; round < 300; round++) {
		struct sample sample;
		make_sample(&sample, &seed);
		uint8_t text[ROW_MAX + SPAN_PADDING];
		struct csv_field fields[FIELDS + 1];
		struct csv_row row = {fields, FIELDS};
		for (size_t size = 0; size <= sample.size; size++) {
			memcpy(text, sample.text, size);
			memset(text + size, '\n', SPAN_PADDING);
			enum csv_status status = csv_scan(
				&(struct text_span){text, text + size}, (struct csv_dialect){';'},
				&row);
			if (status != (size < sample.size ? CSV_INCOMPLETE : CSV_ROW))
				cr_assert_fail("round %d, size %zu", round, size);
		}
		cr_assert(row.count == FIELDS && row.span == sample.size);
		for (int i = 0; i < FIELDS; i++) {
			csv_unescape(&fields[i]);
			cr_assert_eq(fields[i].size, strlen(sample.fields[i]));
			cr_assert_arr_eq(fields[i].text, sample.fields[i], fields[i].size);
		}
	}
}
