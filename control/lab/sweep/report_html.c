// A report as one HTML page, which loads nothing and has no script.
#include "control/base/json.h"
#include "control/lab/sweep/report.h"
#include "control/lab/testbed.h"

#include <math.h>

enum { PLOT_WIDTH = 900, PLOT_LEFT = 30, PLOT_SPAN = 830, ROW_HEIGHT = 42, AXIS_HEIGHT = 26 };

static const char head[] =
	"<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
	"<meta name=viewport content='width=device-width,initial-scale=1'>\n"
	"<meta http-equiv=Content-Security-Policy\n"
	"  content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<style>\n"
	":root { color-scheme: light dark; --ink: #1c2530; --mark: #1769aa; --worse: #b3541e }\n"
	"@media (prefers-color-scheme: dark) {\n"
	"  :root { --ink: #dde4ec; --mark: #6cb6ff; --worse: #f0a060 } }\n"
	"body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); max-width: 68rem;\n"
	"  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }\n"
	"h1 { font-size: 1.5rem }\n"
	"h2 { font-size: 1.15rem; margin-top: 2rem }\n"
	"div, pre { overflow-x: auto }\n"
	"pre { background: #8882; padding: .75rem }\n"
	"table { border-collapse: collapse; font-size: 14px; white-space: nowrap }\n"
	"th, td { text-align: left; vertical-align: top; padding: .25rem 1rem .25rem 0;\n"
	"  border-bottom: 1px solid #8884 }\n"
	"svg { width: 100%; min-width: 40rem; font-size: 13px }\n"
	"line { stroke: #8884 }\n"
	"text { fill: var(--ink) }\n"
	"g { fill: var(--mark) }\n"
	"g.worse { fill: var(--worse) }\n"
	"</style>\n";

static void put_markup_safe(FILE *out, const char *text) {
	for (; *text != '\0'; text++)
		fprintf(out, strchr("<>&\"'", *text) != NULL ? "&#%d;" : "%c", *text);
}

static void put_element(FILE *out, const char *tag, const char *text) {
	fprintf(out, "<%s>", tag);
	put_markup_safe(out, ESCAPED(text));
	fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

static void put_list_item(FILE *out, const char *text) {
	put_element(out, "li", text);
}

// Returns a round distance between about five grid lines. `top` gets the last line's value.
static double grid_step(const struct sweep *sweep, double *top) {
	EACH_CELL (cell, sweep)
		for (uint32_t i = 0; i < cell->measured.count; i++)
			*top = fmax(*top, cell->measured.values[i]);
	*top = *top > 0 ? *top : 1;
	const double decade = pow(10, floor(log10(*top / 5))), share = *top / 5 / decade;
	const double step = decade * (share > 5 ? 10 : share > 2 ? 5 : 2);
	*top = ceil(*top / step) * step;
	return step;
}

static void plot_cell(FILE *out, const struct sweep_cell *cell, size_t y, double scale) {
	fprintf(out, "<g%s>", strcmp(cell->verdict, "worse") == 0 ? " class=worse" : "");
	put_element(
		out, line_format("text x=%d y=%zu", PLOT_LEFT + 4, y + 14).text, cell->label.text);
	for (uint32_t i = 0; i < cell->measured.count; i++)
		fprintf(out, "<circle cx=%.1f cy=%zu r=3 opacity=.6 />",
		        PLOT_LEFT + cell->measured.values[i] * scale, y + 28);
	if (cell->measured.count > 0)
		fprintf(out,
		        "<rect x=%.1f y=%zu width=%.1f height=12 opacity=.25 /><rect x=%.1f y=%zu "
		        "width=3 height=20 />",
		        PLOT_LEFT + cell->estimate.low * scale, y + 22,
		        (cell->estimate.high - cell->estimate.low) * scale,
		        PLOT_LEFT - 1.5 + cell->estimate.median * scale, y + 18);
	fputs("</g>\n", out);
}

static void plot(FILE *out, const struct report *report) {
	const struct sweep *sweep = report->sweep;
	const size_t height = (size_t)sweep->cell_count * ROW_HEIGHT + AXIS_HEIGHT;
	double top = 0;
	const double step = grid_step(sweep, &top), scale = PLOT_SPAN / top;
	fprintf(out,
	        "<div><svg viewBox='0 0 %d %zu' role=img aria-label='The runs of each cell'>\n",
	        PLOT_WIDTH, height);
	for (long i = 0; i <= lround(top / step); i++) {
		const double x = PLOT_LEFT + (double)i * step * scale;
		fprintf(out,
		        "<line x1=%.1f x2=%.1f y1=20 y2=%zu /><text x=%.1f y=14 "
		        "text-anchor=middle>%s</text>\n",
		        x, x, height, x, i > 0 ? report_value(report, (double)i * step).text : "0");
	}
	for (size_t i = 0; i < sweep->cell_count; i++)
		plot_cell(out, &sweep->cells[i], AXIS_HEIGHT + i * ROW_HEIGHT, scale);
	fputs("</svg></div>\n<p>Dots are runs, the bar is their median and the band its confidence "
	      "interval. Orange cells are measurably worse than the best.\n",
	      out);
}

static void put_results(FILE *out, const struct report *report) {
	fputs("<div><table>", out);
	for (uint32_t row = 0; row <= report->sweep->cell_count; row++) {
		fputs("\n<tr>", out);
		for (uint32_t i = 0; i < report_column_count(report); i++)
			put_element(out, row == 0 ? "th" : "td", report_field(report, row, i).text);
	}
	fputs("</table></div>\n", out);
}

static void put_placements(FILE *out, const struct sweep *sweep) {
	fputs("<h2>Where the kernel says threads and pages were</h2><div><table>", out);
	EACH_CELL (cell, sweep) {
		json_t *lines = report_placements(cell);
		fputs("\n<tr>", out);
		put_element(out, "td", cell->label.text);
		fputs("<td>", out);
		JSON_EACH (line, lines)
			put_element(out, "div", json_string_value(line));
		json_decref(lines);
	}
	fputs("</table></div>\n", out);
}

// A row for each member that is not null.
static void put_facts(FILE *out, const json_t *facts) {
	JSON_EACH_KEY (name, facts) {
		const json_t *value = json_object_get(facts, name);
		char text[256] = "";
		if (json_is_null(value))
			continue;
		json_dumpb(value, text, sizeof(text) - 1, JSON_ENCODE_ANY);
		fputs("\n<tr>", out);
		put_element(out, "th", name);
		put_element(out, "td", json_is_string(value) ? json_string_value(value) : text);
	}
}

static void put_testbeds(FILE *out, const struct report *report) {
	fputs("<h2>Rig</h2>\n", out);
	if (json_object_size(report->sweep->fixed) > 0)
		put_element(out, "p", sweep_label(report->sweep->fixed).text);
	JSON_EACH (testbed, json_object_get(report->testbed, "rig")) {
		fputs("<details>", out);
		put_element(out, "summary", testbed_machine_line(testbed).text);
		fputs("<table>", out);
		put_facts(out, json_object_get(testbed, "machine"));
		put_facts(out, json_object_get(testbed, "device"));
		fputs("</table></details>\n", out);
	}
}

void report_write_html(FILE *out, const struct report *report) {
	const struct sweep *sweep = report->sweep;
	const struct text_line title =
		line_format("%s: %s", basename(sweep->path), report->verdict);
	fputs(head, out);
	put_element(out, "title", title.text);
	put_element(out, "h1", title.text);
	fputs("\n<ul>", out);
	report_findings(report, out, put_list_item);
	fprintf(out, "</ul>\n<h2>weir bench %s: %s, %s is better</h2>\n", sweep->mode,
	        sweep->metric, report->better);
	plot(out, report);
	put_results(out, report);
	if (report->best != NULL) {
		fputs("<h2>The best cell</h2><pre>", out);
		put_markup_safe(out, report_settings_to_paste(report).text);
		fputs("</pre>\n", out);
	}
	put_placements(out, sweep);
	put_testbeds(out, report);
	fputs("</html>\n", out);
}
