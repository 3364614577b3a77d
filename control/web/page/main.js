// Asks the server for the job once a second, and shows it.
import { showCharts } from "./charts.js";
import { checkpointToShow, showCheckpoints } from "./checkpoints.js";
import { byId, html, pill, show } from "./dom.js";
import { duration, exact, placeName, rate } from "./format.js";
import { showGraph } from "./graph.js";
import { listAddress, showList } from "./lists.js";

const REFRESH_MS = 1000;
const POINTS_MAX = 600;

/** @type {import("./lists.js").Choice & {checkpoint: number | null}} */
const choice = { list: "tasks", stage: null, sort: null, offset: 0, checkpoint: null };
/** @type {Point[]} */
let points = [];
/** @type {Job | null} */
let job = null;
/** @type {Checkpoint | null} */
let checkpoint = null;
let paused = false;
let round = 0;
let timer = 0;

/** @param {string} address */
async function get(address) {
	const response = await fetch(address);
	if (!response.ok)
		throw new Error(await response.text());
	return response.json();
}

/** @param {Partial<typeof choice>} changes */
function change(changes) {
	Object.assign(choice, changes);
	refresh();
}

/** @param {string} tone @param {string} text */
function showStatus(tone, text) {
	byId("status").className = `pill ${tone}`;
	show("status", text);
	document.body.classList.toggle("stale", tone === "bad");
}

/** @param {Job} job */
function showHeader(job) {
	const sources = job.stages.filter(({ stage }) => !job.edges.some((edge) => edge.to_stage === stage));
	const facts = {
		"Reading": rate(sources.reduce((sum, stage) => sum + stage.records_out_per_second, 0)),
		"Running for": duration(Math.round(job.seconds)),
		"Nodes": exact(job.nodes.length),
		"Tasks": exact(job.task_count),
		"Channels": exact(job.channel_count),
		"Restarts": exact(job.restarts),
	};
	document.title = `${job.findings.length > 0 ? "⚠ " : ""}${job.name} · weir`;
	show("name", job.name);
	showStatus(job.status === "running" ? "good" : "warn", job.status);
	show("facts", ...Object.entries(facts).map(
		([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

/** @param {Job} job */
function showFindings({ findings, settled, verdict }) {
	const cards = findings.map((finding, rank) => html(
		"article", { class: rank === 0 ? "finding bad" : "finding warn" },
		html(
			"h2", {}, pill(rank === 0 ? "bad" : "warn", rank === 0 ? "root cause" : "also"),
			`${finding.cause} ${finding.stage ? "at " : ""}${placeName(finding)}`),
		html("p", {}, html("b", {}, "Evidence"), finding.evidence),
		html("p", {}, html("b", {}, "What to do"), finding.advice)));
	const calm = html("article", { class: settled ? "finding good" : "finding" }, verdict);
	show("findings", ...(cards.length > 0 ? cards : [calm]));
}

async function update() {
	/** @type {Job} */
	const next = await get("api/job");
	if (job !== null && (next.name !== job.name || next.seconds < job.seconds)) {
		// Another run of the job now answers at this address.
		points = [];
		checkpoint = null;
		Object.assign(choice, { stage: null, offset: 0, checkpoint: null });
	}
	const latest = () => points.length > 0 ? points[points.length - 1].time : 0;
	/** @type {{points: Point[]}} */
	const history = await get(`api/history?after=${latest()}`);
	points = [...points, ...history.points.filter((point) => point.time > latest())].slice(-POINTS_MAX);
	job = next;
}

/**
 * A checkpoint that has ended never changes, so it is fetched once.
 * @param {Job} job
 */
async function detailToShow(job) {
	const wanted = checkpointToShow(job, choice.checkpoint);
	const kept = checkpoint !== null && checkpoint.status !== "IN_PROGRESS" &&
		(checkpoint.id === choice.checkpoint || checkpoint.id === wanted.id);
	return kept ? checkpoint : get(`api/checkpoint?id=${wanted.id}`);
}

/** @param {Job} job @param {() => boolean} isCurrent */
async function showAll(job, isCurrent) {
	showHeader(job);
	showFindings(job);
	showGraph(
		job, choice.stage, (stage) => change({ stage: stage === choice.stage ? null : stage, offset: 0 }));
	showCharts(job, points, choice.stage);
	const address = listAddress(choice);
	const [detail, list] = await Promise.all([
		job.checkpoints.length > 0 ? detailToShow(job) : null,
		address !== null ? get(address).catch(() => null) : null,
	]);
	if (!isCurrent())
		return;
	checkpoint = detail;
	showCheckpoints(job, checkpoint, (id) => change({ checkpoint: id === choice.checkpoint ? null : id }));
	showList(job, choice, list, change);
}

async function refresh() {
	const own = ++round;
	clearTimeout(timer);
	try {
		if (!paused || job === null)
			await update();
		if (job !== null)
			await showAll(job, () => own === round);
	} catch (error) {
		showStatus("bad", "not answering: the job may have ended");
		console.debug(error);
	}
	if (own === round && !paused && !document.hidden)
		timer = setTimeout(refresh, REFRESH_MS);
}

byId("pause").addEventListener("click", () => {
	paused = !paused;
	byId("pause").setAttribute("aria-pressed", String(paused));
	show("pause", paused ? "Resume" : "Pause");
	refresh();
});
document.addEventListener("visibilitychange", refresh);
refresh();
