foreach name : ['exactly_once', 'threads', 'word_count']
  executable(name.replace('_', '-'), name + '.c', dependencies: libweir)
endforeach
foreach name : ['request_response', 'shuffle']
  executable(name.replace('_', '-'), name + '.c', dependencies: libweir_transport)
endforeach

install_data(
  'arrow_batches.py',
  'exactly_once.c',
  'exactly_once.yaml',
  'request_response.c',
  'shuffle.c',
  'threads.c',
  'word_count.c',
  'word_count.yaml',
  install_dir: data_dir / 'examples',
)
