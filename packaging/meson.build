# What `meson install` adds to the program and the library.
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
install_man('libweir.3')

install_headers('../include/weir.h')
# The library is named by flag, so that its own dependencies stay out of a program's build.
import('pkgconfig').generate(
  name: 'weir',
  description: 'A kernel-bypass stream exchange',
  libraries: ['-L${libdir}', '-lweir', '-pthread'],
)
# The example jobs write beside their files.
install_subdir(
  '../conf',
  install_dir: data_dir,
  strip_directory: true,
  exclude_directories: ['checkpoints', 'counts'],
)
install_subdir('../docs', install_dir: doc_dir, strip_directory: true)
