// The web server, with curl, Prometheus and Chromium.
#include "tests/watch/watch.h"

TestSuite(web, .init = scratch_enter, .fini = scratch_leave);

Test(web, names_and_keys_stay_inert_in_text_json_and_labels) {
	need_program("promtool");
	expect_watching(
		"hostile_job; start_job\n"
		"first_finding '.cause == \"skew\" and (.stage | test(\"\\n\\u001b\")) and\n"
		"  .keys[0].key == \"\\\"<b>\\\"k\\\\\\\\x1b[2J\\\\u202e\\\"\"'\n"
		"weir diagnose job.yaml >1; weir diagnose job.yaml --json >2\n"
		"weir top job.yaml >3; weir top job.yaml --list channels >4\n"
		"get '/metrics?channels=1' >5; get '/metrics.json?channels=1' >6\n"
		"weir stop job.yaml; wait $job; says log 'verdict: skew'\n"
		"for file in 1 2 3 4 5 6 log; do is_inert $file; says $file onerror; done\n"
		"promtool check metrics <5\n"
		"holds '.channels | length == 6' cat 6");
}

Test(web, only_the_owner_sees_keys) {
	need_root();
	expect_watching("only_the_owner_sees_keys");
}

Test(web, a_gauge_is_exported_once_it_is_set) {
	expect_watching("a_gauge_is_exported_once_it_is_set");
}

Test(web, a_summary_that_quotes_a_row_is_private) {
	expect_watching("a_summary_that_quotes_a_row_is_private");
}

Test(web, alerts_fire_for_a_job_that_is_gone) {
	need_program("promtool");
	expect_success("promtool test rules \"$SOURCE/tests/watch/alerts.yaml\"");
}

Test(web, prometheus_scrapes_what_the_dashboard_alerts_and_manual_name) {
	need_program("prometheus");
	put_file(
		"job.yaml",
		"name: scraped\n"
		"nodes: [{name: a, device: memif}, {name: b, device: memif}]\n"
		"stages:\n"
		"- {name: make, op: generate, nodes: [a]}\n"
		"- {name: \"s\\\"l\\no\\\\w\", op: throttle, from: make, nodes: [b], delay: 1ms}\n"
		"- {name: drop, op: discard, from: \"s\\\"l\\no\\\\w\"}\n");
	expect_watching(
		"start_job; server=127.0.0.1:$(free_port)\n"
		"rules=$SOURCE/conf/alerts.yaml; board=$SOURCE/conf/dashboard.json\n"
		"promtool check rules \"$rules\"\n"
		"echo \"{global: {scrape_interval: 1s}, scrape_configs: [{job_name: weir,\n"
		"  static_configs: [{targets: ['127.0.0.1:$port']}]}]}\" >config.yaml\n"
		"prometheus --config.file=config.yaml --storage.tsdb.path=data \\\n"
		"  --web.listen-address=$server 2>prometheus.log &\n"
		"ask() { url=http://$server get /api/v1/query --data-urlencode \"query=$1\"; }\n"
		"eventually holds '.data.result[0].metric.stage == \"s\\\"l\\no\\\\w\"' \\\n"
		"  ask 'weir_job_finding{cause=\"slow-stage\"} == 1'\n"
		"jq -r '.panels[].targets[].expr' \"$board\" |\n"
		"  sed 's/$__rate_interval/1m/g; s/$job/scraped/g' >queries\n"
		"while read -r query; do holds '.status == \"success\"' ask \"$query\"; done "
		"<queries\n"
		"get /metrics >plain; get '/metrics?channels=1' >all\n"
		"exits 1 grep -q weir_channel plain; says all ^weir_channel_backlog_frames\n"
		"for name in $(grep -oh 'weir_[a-z_]*' \"$rules\" queries | sort -u); do\n"
		"  says plain \"^# TYPE $name \"\n"
		"done\n"
		"for name in $(sed -n 's/^# TYPE weir_[a-z]*_\\([a-z_]*\\) .*/\\1/p' all); do\n"
		"  says \"$SOURCE/docs/metrics.md\" \"[_\\`]$name\\`\"\n"
		"done");
}

Test(web, refuses_what_it_should_and_minds_no_slow_or_malformed_client) {
	put_file(
		"job.yaml",
		"name: busy\nstages:\n"
		"- {name: make, op: generate, parallelism: 32, rate: 1000}\n"
		"- {name: drop, op: discard, from: make, exchange: hash, parallelism: 32}\n"
		"settings: {checkpoint.dir: checkpoints, checkpoint.interval: 50ms}\n");
	expect_watching(
		"start_job\n"
		"gives() { [ \"$(get \"${@:2}\" -o /dev/null -w '%{http_code}' 2>/dev/null)\" = $1 "
		"]; }\n"
		"gives 200 / -H \"Host: localhost:$port\"; gives 200 / --head\n"
		"for host in rebound.example 127.0.0.1.example localhost.example; do\n"
		"  gives 403 /api/job -H \"Host: $host\"; gives 403 /metrics -H \"Host: $host\"\n"
		"done\n"
		"gives 405 /api/job -d x; gives 404 /../job.yaml --path-as-is; gives 404 "
		"/api/none\n"
		"for query in limit=-1 limit=nan offset=1e99 sort=none stage=%ff stage; do\n"
		"  gives 400 \"/api/tasks?$query\"\n"
		"done\n"
		"holds '.rows == []' get '/api/tasks?offset=4294967295'\n"
		"holds '.total == 32 and (.rows | length) == 2' get "
		"'/api/tasks?stage=drop&limit=2'\n"
		"get / --head >head; says head \"default-src 'none'\"\n"
		"# A second job finds the port taken, and runs.\n"
		"weir run job.yaml -D web.address=127.0.0.1:$port -D checkpoint.dir=other \\\n"
		"  -D stages.make.records=10\n"
		"# Clients that never finish, never read, or make no sense; more than it admits.\n"
		"sends=('GET /met' 'GET /metrics?channels=1 HTTP/1.1\\r\\nHost: "
		"localhost\\r\\n\\r\\n'\n"
		"  '\\x00\\xff\\r\\n\\r\\n' 'GET / HTTP/1.1\\r\\nContent-Length: 99\\r\\n\\r\\n' "
		"'' '' '' '' '' '')\n"
		"(for i in $(seq 400); do\n"
		"  exec {fd}<>/dev/tcp/127.0.0.1/$port; printf %b \"${sends[i % 10]}\" >&$fd\n"
		"done; touch hanging; exec sleep 60) &\n"
		"clients=$!; eventually test -e hanging\n"
		"last=$(weir checkpoints job.yaml --json | jq '.checkpoints[-1].id')\n"
		"eventually holds \".checkpoints | .[-1].id > $last + 5 and all(.status != "
		"\\\"FAILED\\\")\" \\\n"
		"  weir checkpoints job.yaml --json\n"
		"kill $clients; eventually gives 200 /api/job\n"
		"weir stop job.yaml; wait $job");
}

Test(web, the_page_marks_the_culprit_and_follows_clicks) {
	need_program("chromedriver");
	expect_watching(
		"hostile_job; start_job; open_page\n"
		"shows '.stage.culprit strong' '.[0] | test(\"^<img src=x "
		".*\\\\\\\\n\\\\\\\\u001b\")'\n"
		"shows '.stage.culprit .flag' '. == [\"skew\"]'\n"
		"shows .finding '.[0] | contains(\"onerror\") and (contains(\"<b>\") | not)'\n"
		"shows 'main img' 'length == 0'\n"
		"shows '#charts polyline' 'length == 9'\n"
		"shows '#checkpoint-detail .timeline' 'length >= 5'\n"
		"click '//button[contains(@class, \"culprit\")]'\n"
		"shows '#list tbody tr' 'length == 3'\n"
		"for list in Channels Links Workers Nodes; do\n"
		"  click \"//nav/button[.='$list']\"\n"
		"  shows 'nav [aria-pressed=true]' \". == [\\\"$list\\\"]\"\n"
		"done\n"
		"page_is_clean\n"
		"weir stop job.yaml; wait $job; shows '#status' '.[0] | test(\"not answering\")'\n"
		"# The open page takes up the next job at its address.\n"
		"wide_job; weir run job.yaml -D web.address=127.0.0.1:$port 2>log &\n"
		"shows '#name' '. == [\"wide\"]'\n"
		"click '//nav/button[.=\"Channels\"]'; shows '#pager' '.[0] | test(\"25 of "
		"4,096\")'\n"
		"click '//button[.=\"Next\"]'; shows '#list td' '.[1] == \"drop[25]\"'\n"
		"close_page");
}

Test(web, dpdk_telemetry_has_a_summary) {
	need_program("socat");
	put_file(
		"job.yaml",
		"name: told\n"
		"nodes: [{name: a, device: memif, eal: --telemetry}, {name: b, device: memif}]\n"
		"stages: [{name: make, op: generate, rate: 1000}, {name: drop, op: discard, from: "
		"make}]\n");
	expect_watching("start_job -D \"nodes.a.eal=--telemetry --file-prefix=weir-test-$$\"\n"
	                "socket=$(ss -Hxl | grep -o \"/[^ ]*weir-test-$$/[^ ]*\")\n"
	                "ask() { printf /weir/job | socat - \"UNIX-CONNECT:$socket,type=5\" | jq "
	                "-s '.[1][]'; }\n"
	                "holds '.name == \"told\" and .records_per_second > 0' ask\n"
	                "kill -INT $job; wait $job || true; rm -r \"${socket%/*}\"");
}
