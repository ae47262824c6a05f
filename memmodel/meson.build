core_sources += files(
  'coherent.c',
  'fresh.c',
  'journal.c',
  'log.c',
  'memory.c',
  'piece.c',
    'rights.c',
  'sc.c',
  'scratch.c',
  'slab.c',
  'transfer.c',
  'weak.c',
)
