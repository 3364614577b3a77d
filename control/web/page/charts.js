// Rates and time shares of the stages, over the last minutes.
import { byId, html, show, svg } from "./dom.js";
import { count, duration, percent } from "./format.js";

const SERIES_MAX = 8;
const SPANS = [60, 120, 300, 600];
const HEIGHT = 150;
const PAD = { left: 48, right: 6, top: 8, bottom: 20 };

/** @type {{title: string, field: "records" | "busy" | "backpressured", text: (value: number) => string}[]} */
const CHARTS = [
	{ title: "Records a second", field: "records", text: count },
	{ title: "Busy", field: "busy", text: percent },
	{ title: "Backpressured", field: "backpressured", text: percent },
];

/**
 * Where the pointer is across a chart, in pixels.
 * @type {number | null}
 */
let pointer = null;
let redraw = () => {};

byId("charts").addEventListener("pointermove", (event) => {
	const figure = event.target instanceof Element ? event.target.closest("figure") : null;
	pointer = figure && event.clientX - figure.getBoundingClientRect().left;
	redraw();
});
byId("charts").addEventListener("pointerleave", () => {
	pointer = null;
	redraw();
});

/** @param {number} place */
const colour = (place) => `var(--s${place})`;

/** @param {number} place @param {string} text */
const key = (place, text) => html("li", {}, html("i", { style: { background: colour(place) } }), text);

/** @param {number} value */
function roundUp(value) {
	const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
	return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power >= value) || 10);
}

/** @param {typeof CHARTS[0]} chart @param {Point[]} points @param {number[]} stages @param {number} width */
function drawChart({ title, field, text }, points, stages, width) {
	const end = points.length > 0 ? points[points.length - 1].time : 0;
	const span = SPANS.find((seconds) => seconds >= end) || SPANS[SPANS.length - 1];
	const shown = points.filter((point) => point.time >= end - span);
	const values = shown.flatMap((point) => stages.map((stage) => point[field][stage]));
	const top = field === "records" ? roundUp(Math.max(...values)) : 1;
	const x = (/** @type {number} */ time) =>
		width - PAD.right - (end - time) / span * (width - PAD.left - PAD.right);
	const y = (/** @type {number} */ value) => PAD.top + (1 - value / top) * (HEIGHT - PAD.top - PAD.bottom);
	const grid = [0, top / 2, top].flatMap((value) => [
		svg("path", { class: "grid", d: `M${PAD.left} ${y(value)}H${width - PAD.right}` }),
		svg("text", { class: "tick", x: PAD.left - 6, y: y(value) + 4, "text-anchor": "end" }, text(value)),
	]);
	const times = ["end", "middle", "start"].map((anchor, place) => svg(
		"text", { class: "tick", x: x(end - span * place / 2), y: HEIGHT - 4, "text-anchor": anchor },
		place === 0 ? "now" : `−${duration(span * place / 2)}`));
	const traces = stages.map((stage, place) => svg("polyline", {
		class: "trace", style: { stroke: colour(place) },
		points: shown.map((point) => `${x(point.time).toFixed(1)},${y(point[field][stage]).toFixed(1)}`),
	}));
	const at = shown.find((point) => pointer !== null && x(point.time) >= pointer);
	const side = at && x(at.time) > width / 2 ? "right" : "left";
	return html(
		"figure", {}, html("figcaption", {}, title),
		svg(
			"svg", { role: "img", "aria-label": title }, ...grid, ...times, ...traces,
			at ? svg("path", { class: "cursor", d: `M${x(at.time)} ${y(0)}V${y(top)}` }) : null),
		at ? html(
			"ul", {
				class: "legend readout",
				style: { [side]: `${10 + (side === "left" ? x(at.time) : width - x(at.time))}px` },
			},
			html("li", {}, `at ${duration(at.time)}`),
			...stages.map((stage, place) => key(place, text(at[field][stage])))) : null);
}

/** @param {Job} job @param {Point[]} points @param {string | null} chosen */
export function showCharts(job, points, chosen) {
	// If the stages are too many to draw, prefer the chosen and the blamed ones, then the first.
	const matters = (/** @type {number} */ index) => Number(
		job.stages[index].stage === chosen ||
		job.findings.some((finding) => finding.stage === job.stages[index].stage));
	const stages = job.stages.map((_, index) => index)
		.sort((a, b) => matters(b) - matters(a)).slice(0, SERIES_MAX).sort((a, b) => a - b);
	show("series", ...stages.map((stage, place) => key(place, job.stages[stage].stage)));
	redraw = () => {
		const figure = byId("charts").firstElementChild;
		const width = figure ? figure.clientWidth : byId("charts").clientWidth / CHARTS.length;
		show("charts", ...CHARTS.map((chart) => drawChart(chart, points, stages, width)));
	};
	redraw();
}
