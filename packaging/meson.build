# What `meson install` adds to the program and the libraries.
reference = executable(
  'reference',
  'reference.c',
  c_args: [
    '-DDATA_DIR="@0@"'.format(get_option('prefix') / data_dir),
    '-DDOC_DIR="@0@"'.format(get_option('prefix') / doc_dir),
  ],
  dependencies: core,
)
foreach name, folder : {
  'weir.1': get_option('mandir') / 'man1',
  'weir-job.5': get_option('mandir') / 'man5',
  'weir.bash': get_option('datadir') / 'bash-completion/completions',
}
  custom_target(output: name, command: [reference, name], capture: true, install: true, install_dir: folder)
endforeach
install_man('libweir.3', 'weir-transport.3')

install_headers('../include/weir.h', '../include/weir-transport.h')
# Meson also writes these to build/meson-uninstalled, for programs that use the build in place.
pkgconfig = import('pkgconfig')
pkgconfig.generate(library, description: 'A kernel-bypass stream exchange', libraries: '-pthread')
pkgconfig.generate(transport_library, description: 'Reliable, ordered streams of messages between processes')
# The example jobs write beside their files.
install_subdir(
  '../conf',
  install_dir: data_dir,
  strip_directory: true,
  exclude_directories: ['checkpoints', 'counts'],
)
install_subdir('../docs', install_dir: doc_dir, strip_directory: true)
