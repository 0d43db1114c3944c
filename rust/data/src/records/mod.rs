//! Files of records: TFRecord or length-delimited, plain or compressed.

mod block;
mod compression;
mod framing;
mod index;
mod input;
mod reader;
mod writer;

pub use block::{Block, Blocks, Size};
pub use compression::Compression;
pub use framing::Framing;
pub use index::{Index, Selection};
pub use input::{Input, Stream};
pub use reader::{Part, Reader};
pub use writer::Writer;
