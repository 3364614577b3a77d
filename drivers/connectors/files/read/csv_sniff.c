#include "drivers/connectors/files/read/csv_sniff.h"

#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/csv_quotes.h"

// The header is among this many rows with text.
enum { SEARCHED_ROWS = 20 };

static uint32_t filled_fields(const struct csv_row *row) {
	uint32_t filled = 0;
	for (uint32_t i = 0; i < min_u64(row->count, row->last); i++)
		filled += text_trim(csv_text(&row->fields[i])).size > 0;
	return filled;
}

static bool has_column(const struct csv_row *row, const char *name) {
	for (uint32_t i = 0; name != NULL && i < min_u64(row->count, row->last); i++) {
		struct csv_field field = row->fields[i];
		uint8_t copy[256];
		if (field.escaped && field.size <= sizeof(copy)) {
			field.text = memcpy(copy, field.text, field.size);
			csv_unescape(&field);
		}
		if (names_alike(csv_text(&field), text_of(name)))
			return true;
	}
	return name == NULL;
}

static bool has_number(const struct csv_row *row) {
	for (uint32_t i = 0; i < min_u64(row->count, row->last); i++) {
		if (number_is_readable(csv_text(&row->fields[i])))
			return true;
	}
	return false;
}

// The rows above a possible header, each of which has one filled cell.
struct title {
	uint32_t rows;
	bool set_apart;   // a blank row follows them
	bool starts_bare; // the first is one word, as a column's name often is
	uint32_t cells;   // the cells of the last row, or 0 if its first cell is empty
};

static void extend_title(struct title *title, const struct csv_row *row) {
	struct weir_bytes text = text_trim(csv_text(&row->fields[0]));
	if (title->rows++ == 0)
		title->starts_bare = memchr(text.data, ' ', text.size) == NULL;
	title->cells = text.size > 0 ? row->count : 0;
}

// Decides whether the row at `text` is a header below title rows, or data below a header. It is for
// jobs that name no column. Returns -1 if it needs more text to decide. It overwrites the row.
static int is_below_title(
	const struct title *title, struct text_span text, struct csv_dialect dialect, bool given,
	struct csv_row *row) {
	const uint32_t count = row->count;
	const bool all_names = !has_number(row);
	// A spreadsheet fills a title's row up to the table's width.
	if (title->cells == count && (all_names || count > 2))
		return true;
	// In a file with one column, semicolons and bars may be plain text. A comma would have been
	// quoted.
	bool may_be_text = !given && (dialect.delimiter == ';' || dialect.delimiter == '|');
	if (title->set_apart &&
	    !(may_be_text && (csv_is_padded(row) || (title->rows > 1 && title->starts_bare))))
		return true;
	text.at += row->span;
	enum csv_status status = csv_read_row(&text, dialect, UINT32_MAX, row);
	if (status == CSV_INCOMPLETE && !text.final)
		return -1;
	return all_names && status == CSV_ROW && row->count == count && has_number(row);
}

// Rows above a header must have fewer filled cells than it, so that data is never taken for a
// title. If the job names no column, only rows with one filled cell count as a title.
static struct csv_sniff try_delimiter(
	struct text_span text, uint8_t delimiter, bool given, const struct parse_config *config,
	struct csv_row *row) {
	const bool named = config->key != NULL || config->value != NULL;
	const struct csv_dialect dialect = {
		delimiter, delimiter != ' ',
		config->quoting == QUOTES_NEVER ? QUOTES_NEVER : QUOTES_ALWAYS};
	struct csv_sniff best = {.delimiter = delimiter};
	struct csv_sniff here = {.sure = true, .found = true, .delimiter = delimiter};
	struct title title = {0};
	uint32_t widest = 0;
	while (here.title_rows < SEARCHED_ROWS) {
		enum csv_status status = csv_read_row(&text, dialect, UINT32_MAX, row);
		if (status == CSV_INCOMPLETE && !text.final)
			return best;
		if (status != CSV_ROW) {
			// If the first row is malformed, offer it as the header, so that reading
			// the header reports the error.
			if (status != CSV_INCOMPLETE && !best.found)
				best = here;
			break;
		}
		bool blank = csv_is_blank(text.at, dialect, row);
		uint32_t filled = filled_fields(row);
		here.columns = row->count;
		if (!named && filled > 1) {
			int matches =
				!best.found ? 1 : is_below_title(&title, text, dialect, given, row);
			here.matches = matches > 0;
			best.sure = matches == 0;
			return here.matches ? here : best;
		}
		if (!blank && (filled > widest || !best.found)) {
			here.matches = named && has_column(row, config->key) &&
				has_column(row, config->value);
			if (here.matches)
				return here;
			if (named || !best.found)
				best = here;
			best.sure = false;
			widest = filled;
		}
		if (!blank)
			extend_title(&title, row);
		title.set_apart = blank;
		here.title_rows += !blank;
		here.offset += row->span;
		here.lines += row->lines;
		text.at += row->span;
	}
	best.sure = true;
	return best;
}

// With the wrong delimiter a data row can look like a wide header, so the earlier header wins.
static bool is_better(const struct csv_sniff *a, const struct csv_sniff *b) {
	if (a->matches != b->matches)
		return a->matches;
	if (a->offset != b->offset && a->columns > 1 && b->columns > 1)
		return a->offset < b->offset;
	return a->columns > b->columns;
}

// Excel's first line "sep=;".
static size_t read_hint(struct text_span text, uint8_t *delimiter) {
	static const char hint[] = "sep=";
	const size_t size = sizeof(hint);
	if (span_size(text) <= size || memcmp(text.at, hint, size - 1) != 0 ||
	    (text.at[size] != '\n' && text.at[size] != '\r') || !can_delimit(text.at[size - 1]))
		return 0;
	if (*delimiter == 0)
		*delimiter = text.at[size - 1];
	return size;
}

struct csv_sniff
csv_sniff(struct text_span text, const struct parse_config *config, struct csv_row *row) {
	uint8_t given[2] = {config->delimiter};
	size_t skipped = read_hint(text, given);
	text.at += skipped;
	const uint8_t *delimiters = given[0] != 0 ? given : (const uint8_t *)",;\t|";
	struct csv_sniff best = try_delimiter(text, *delimiters, given[0] != 0, config, row);
	bool all_sure = best.sure;
	while (*++delimiters != 0) {
		struct csv_sniff other = try_delimiter(text, *delimiters, false, config, row);
		all_sure &= other.sure;
		if (is_better(&other, &best))
			best = other;
		else if (other.matches && other.columns == best.columns && other.columns > 1)
			best.tied |= other.offset == best.offset;
	}
	best.sure = best.matches || all_sure;
	best.offset += skipped;
	return best;
}
