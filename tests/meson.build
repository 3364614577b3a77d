criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

test_sources = files(
  'bench/arithmetic_test.c',
  'bench/compare_test.c',
  'bench/modes_test.c',
  'bench/sweep_test.c',
  'cli/arguments_test.c',
  'cli/launch_test.c',
  'cli/text_test.c',
  'e2e/scenarios_test.c',
  'files/aggregation_test.c',
  'files/csv_scan_test.c',
  'files/folder_test.c',
  'files/jobs_test.c',
  'files/number_test.c',
  'files/read_test.c',
  'files/restore_test.c',
  'files/totals_test.c',
  'files/write_test.c',
  'fuzz/seeded_test.c',
  'host/device_test.c',
  'host/doctor_test.c',
  'host/ethernet_test.c',
  'host/kernel_test.c',
  'host/memif_test.c',
  'host/network_test.c',
  'host/steering_test.c',
  'job/file_test.c',
  'job/graph_test.c',
  'job/jobs.c',
  'job/key_file_test.c',
  'job/nodes_test.c',
  'job/options_test.c',
  'job/settings_test.c',
  'job/value_test.c',
  'library/endpoint_test.c',
  'library/install_test.c',
  'library/operator_test.c',
  'library/stream_test.c',
  'sim/aggregate_test.c',
  'sim/audit.c',
  'sim/await_test.c',
  'sim/barrier_test.c',
  'sim/chaos_test.c',
  'sim/faults.c',
  'sim/flow_test.c',
  'sim/job.c',
  'sim/link_test.c',
  'sim/network.c',
  'sim/node.c',
  'sim/sim.c',
  'sim/stop_test.c',
  'sim/storage.c',
  'sim/storage_test.c',
  'sim/verify_test.c',
  'sim/workload.c',
  'support/shell.c',
  'unit/copier_test.c',
  'unit/key_test.c',
  'unit/keyed_test.c',
  'unit/ledger_test.c',
  'unit/nearest_test.c',
  'unit/partition_test.c',
  'watch/counters_test.c',
  'watch/diagnose_test.c',
  'watch/faults.c',
  'watch/planted_test.c',
  'watch/web_test.c',
)
if has_s3
  test_sources += files('s3/faults_test.c', 's3/location_test.c', 's3/mock.c', 's3/server_test.c')
endif
if libpq.found()
  test_sources += files('servers/postgres_test.c')
endif
if rdkafka.found()
  test_sources += files('servers/kafka_test.c')
  executable(
    'kafka-mock',
    'servers/kafka_mock.c',
    dependencies: rdkafka,
    override_options: ['b_sanitize=none'],
  )
endif
if libpq.found() and rdkafka.found()
  test_sources += files('servers/pipeline_test.c')
endif
if rocksdb.found()
  test_sources += files('state/cache_test.c', 'state/jobs_test.c')
endif

if get_option('b_sanitize').contains('thread')
  test_sources += files('sanitize/thread/criterion.c')
endif

subdir('fuzz')

stand_ins = []
foreach name : [
  'mark', 'receive', 'restored', 'save', 'send', 'send_description', 'task_data', 'task_error',
  'task_info', 'task_set_data', 'wait',
]
  stand_ins += '-Wl,--wrap=weir_' + name
endforeach
executable('connector-probe', 'support/connector_probe.c', dependencies: core, link_args: stand_ins)
executable('faulty', 'library/faulty.c', dependencies: libweir)
executable('port-probe', 'support/port_probe.c', dependencies: core)

tests = executable(
  'weir-tests',
  test_sources,
  fuzz_sources,
  c_args: [
    '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
    '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
  ],
  dependencies: [core, criterion],
)
test('weir', tests, args: ['--jobs', '1'], timeout: 900)
