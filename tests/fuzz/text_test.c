// The CSV and JSON-lines targets, on seeded edits. `./run fuzz` runs them under libFuzzer.
#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "tests/fuzz/edit.h"
#include "tests/fuzz/pair.h"

#include <criterion/criterion.h>

enum { ROUNDS = 10000 };

static void feed_text(bool (*target)(struct weir_bytes), const char *const samples[3]) {
	static const char *const words[] = {"",   "\"", "\"\"", ",",   ";",  "\t",   "\n",
	                                    "\r", " ",  "1",    ".",   "e9", "-",    "{",
	                                    "}",  "[",  "\\",   "\\u", ":",  "\xe9", "null"};
	unsigned short seed[3] = {1};
	int accepted = 0;
	for (int round = 0; round < ROUNDS; round++) {
		struct buffer input = {0};
		buffer_append(&input, &(uint8_t){nrand48(seed)}, 1);
		buffer_append(&input, samples[round % 3], strlen(samples[round % 3]));
		for (long edits = nrand48(seed) % 6; edits > 0; edits--) {
			struct fuzz_edit edit = {.offset = nrand48(seed), .kind = 1};
			edit.removed = nrand48(seed) % 3;
			edit.inserted = text_of(words[nrand48(seed) % COUNT_OF(words)]);
			fuzz_edit_apply(&edit, &input);
		}
		accepted += target(buffer_bytes(&input));
		buffer_free(&input);
	}
	cr_assert(accepted > ROUNDS / 3 && accepted < ROUNDS, "%d accepted", accepted);
}

Test(fuzz, csv) {
	feed_text(
		fuzz_csv,
		(const char *[]){
			"k,v,t\n\"a\"\"b\",1.5,\"x\ny\"\r\nc,,\"\"\nd,\"1,234.5\",5\"\n",
			"Title\n\nk; v\na; 1.234,5;\n\"b;\"; -2e3;\n",
			"k\tt\tv\na\t\"Used\t1\nb\t9\"\t2\nc\t\"x\ny\"\t3\n",
		});
}

Test(fuzz, jsonl) {
	feed_text(
		fuzz_jsonl,
		(const char *[]){
			"{\"k\":\"a\\u00e9\\n\",\"v\":-1.5e3}\r\n\n{\"k\":null,\"x\":[1,{},true]}",
			"{\"v\":{\"k\":\"\\ud83d\\ude00\"}}\n{\"v.k\":\"b\",\"v\":\"\\\"\"}\n",
			"{\n  \"k\": \"a\\tb\",\r\n  \"v\":\n {\"k\": 2}\n}\n",
		});
}
