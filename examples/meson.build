foreach name : ['exactly_once', 'threads', 'word_count']
  executable(name.replace('_', '-'), name + '.c', dependencies: libweir)
endforeach

install_data(
  'exactly_once.c',
  'exactly_once.yaml',
  'threads.c',
  'word_count.c',
  'word_count.yaml',
  install_dir: data_dir / 'examples',
)
