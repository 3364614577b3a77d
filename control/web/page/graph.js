// The job graph: stages in columns by their distance from the sources.
import { byId, html, levelPill, meter, show, svg } from "./dom.js";
import { percent, rate, size } from "./format.js";

const WIDTH = 196;
const HEIGHT = 104;
const GAP_X = { least: 84, most: 170 };
const GAP_Y = 30;
const MARGIN = 16;

/** @typedef {{column: number, row: number}} Spot */

/**
 * Gives each stage a position in the grid, and each edge a position in every column that it crosses.
 * @param {Job} job
 */
function arrange(job) {
	/** @type {Spot[][]} */
	const columns = [];
	/** @type {Map<string, Spot>} */
	const spots = new Map();
	const spotOf = (/** @type {string} */ name) => /** @type {Spot} */ (spots.get(name));
	const add = (/** @type {number} */ column) => {
		columns[column] = columns[column] || [];
		const spot = { column, row: columns[column].length };
		columns[column].push(spot);
		return spot;
	};
	/** @type {Map<Row, Spot[]>} */
	const routes = new Map();
	for (const { stage } of job.stages) {
		const inputs = job.edges.filter((edge) => edge.to_stage === stage);
		const column = Math.max(0, ...inputs.map((edge) => spotOf(edge.from_stage).column + 1));
		spots.set(stage, add(column));
		for (const edge of inputs) {
			const route = [spotOf(edge.from_stage)];
			while (route[route.length - 1].column + 1 < column)
				route.push(add(route[route.length - 1].column + 1));
			routes.set(edge, [...route, spotOf(stage)]);
		}
	}
	const rows = Math.max(...columns.map((column) => column.length));
	for (const column of columns)
		column.forEach((spot) => { spot.row += (rows - column.length) / 2; });
	return { spotOf, routes, rows, columns: columns.length };
}

/** @param {Row} edge @param {{x: number, y: number}[]} corners @param {boolean} cut */
function drawEdge(edge, corners, cut) {
	let path = `M${corners[0].x + WIDTH} ${corners[0].y + HEIGHT / 2}`;
	corners.slice(1).forEach(({ x, y }, place) => {
		const middle = (corners[place].x + WIDTH + x) / 2;
		path += `H${corners[place].x + WIDTH}C${middle} ${corners[place].y + HEIGHT / 2} ` +
			`${middle} ${y + HEIGHT / 2} ${x} ${y + HEIGHT / 2}`;
	});
	// The labels go above and below a horizontal edge, and to the left of one that slopes.
	const slope = Math.sign(corners[1].y - corners[0].y);
	const x = (corners[0].x + WIDTH + corners[1].x) / 2 - 6 * Math.abs(slope);
	const y = (corners[0].y + corners[1].y + HEIGHT) / 2;
	const anchor = slope === 0 ? "middle" : "end";
	const labels = [edge.exchange, `${size(edge.bytes_per_second)}/s`].map((text, line) => svg(
		"text", { x, y: y + [[-19, -6], [-8, 16], [13, 26]][slope + 1][line], "text-anchor": anchor }, text));
	const held = edge.backpressured_ratio;
	return svg(
		"g", {},
		svg("path", {
			d: `${path}m-8 -5l8 5l-8 5`, class: cut ? "edge cut" : "edge", "stroke-width": 1.4 + 1.6 * held,
			style: { "--heat": percent(held) },
		}),
		...labels);
}

/**
 * @param {Row} stage @param {{x: number, y: number}} corner @param {Finding | undefined} finding
 * @param {Traits} traits
 */
function drawStage(stage, { x, y }, finding, traits) {
	const busy = stage.busy_ratio;
	const held = stage.backpressured_ratio;
	const skew = stage.skew_ratio >= 1.3 ? ` · skew ${stage.skew_ratio.toFixed(1)}×` : "";
	const scale = 1 / Math.max(1, busy + held); // the two shares may come from different tasks
	return html(
		"button", {
			...traits, class: finding ? "stage culprit" : "stage", title: stage.stage,
			style: {
				left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px`,
				"--tint": busy >= held ? "var(--busy)" : "var(--held)",
				"--heat": percent(0.2 * Math.max(busy, held)),
			},
		},
		html("span", { class: "split" }, html("strong", {}, stage.stage), levelPill(stage)),
		html("span", { class: "note" }, `${stage.op} × ${stage.parallelism}${skew}`),
		meter([["busy", busy * scale], ["held", held * scale]]),
		html(
			"span", { class: "split" },
			html("span", {}, busy >= held ? `busy ${percent(busy)}` : `waits ${percent(held)}`),
			html("b", {}, rate(stage.records_in_per_second || stage.records_out_per_second))),
		finding ? html("span", { class: "flag" }, finding.cause) : null);
}

/** @param {Job} job @param {string | null} chosen @param {(stage: string) => void} choose */
export function showGraph(job, chosen, choose) {
	const { spotOf, routes, rows, columns } = arrange(job);
	const spare = byId("graph").clientWidth - 2 * MARGIN - columns * WIDTH;
	const gap = Math.floor(Math.min(GAP_X.most, Math.max(GAP_X.least, spare / Math.max(columns - 1, 1))));
	const cornerOf = (/** @type {Spot} */ spot) =>
		({ x: MARGIN + spot.column * (WIDTH + gap), y: MARGIN + spot.row * (HEIGHT + GAP_Y) });
	const width = 2 * MARGIN + columns * (WIDTH + gap) - gap;
	const height = 2 * MARGIN + rows * (HEIGHT + GAP_Y) - GAP_Y;
	const edges = [...routes].map(([edge, route]) => drawEdge(
		edge, route.map(cornerOf),
		job.findings.some((finding) => finding.cause === "network" && finding.stage === edge.from_stage)));
	const stages = job.stages.map((stage) => drawStage(
		stage, cornerOf(spotOf(stage.stage)), job.findings.find((finding) => finding.stage === stage.stage),
		{ "aria-pressed": stage.stage === chosen, onclick: () => choose(stage.stage) }));
	show("graph", html(
		"div", { class: "canvas", style: { width: `${width}px`, height: `${height}px` } },
		svg("svg", { width, height, "aria-hidden": true }, ...edges), ...stages));
}
