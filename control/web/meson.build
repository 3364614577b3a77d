sources += custom_target(
  'page',
  input: [
    'page/charts.js',
    'page/checkpoints.js',
    'page/dom.js',
    'page/format.js',
    'page/graph.js',
    'page/icon.svg',
    'page/index.html',
    'page/lists.js',
    'page/main.js',
    'page/style.css',
  ],
  output: 'page.c',
  command: [find_program('embed.sh'), '@INPUT@'],
  capture: true,
)
