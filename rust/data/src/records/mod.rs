//! Files of records: TFRecord or length-delimited, plain or compressed.

mod block;
mod compression;
mod content;
mod framing;
mod index;
mod input;
mod reader;
mod salvage;
mod scan;
mod writer;

pub use block::{Block, Blocks, OnDamage, Size};
pub use compression::Compression;
pub use framing::Framing;
pub(crate) use framing::mask;
pub use index::{Index, Selection};
pub use input::{Input, Stream};
pub use reader::{Options, Part, Parts, Reader};
pub use salvage::{Start, sniff};
pub use scan::Run;
pub use writer::Writer;
