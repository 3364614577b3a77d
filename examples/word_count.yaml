name: word-count
stages:
  - {name: read, op: read-file, path: "-", format: lines}
  - {name: split, op: split-words, from: read}
  - {name: count, op: count-words, from: split, parallelism: 4}
  - {name: write, op: write-file, from: count, path: "-"}
