# shellcheck shell=bash
# Flink files on the command line.

the_name_of_the_file_settles_its_form() {
	echo 'stages: [{name: a, op: generate}, {name: b, op: discard, from: a}]' >job.yaml
	# YAML would take the second line for part of a quoted value.
	cat >flink-conf.yaml <<-'CONF'
		a: "x
		execution.checkpointing.timeout: 7s#seven
		b: y"
	CONF
	weir check job.yaml --flink-conf flink-conf.yaml --json >plan.json
	holds plan.json '.settings."checkpoint.timeout" == 7'
	echo 'a: *x' >config.yaml
	exits_saying 2 'config.yaml:1: *x is an alias' weir check job.yaml --flink-conf config.yaml
}
