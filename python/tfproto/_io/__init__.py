"""The file layer. Everything that reads or writes a file goes through it.

Reading: `paths` turns what a caller names into `sources`, local or `urls`, and `feeds` hands those
to the native readers. Writing: `destinations` turns a name into one of the `targets`, most of which
are `staging` files, and `writing` and `shards` put records there. `detection` says what a file is,
from `signatures` and `evidence`. On top of those, `messages` loads and saves, and `inputs` opens a
file of any format for `checking`, `comparing` and `converting`.
"""
