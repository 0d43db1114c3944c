//! `google.protobuf.Any`: a type's URL and a message's bytes.

use tfproto_core::{Chunk, Level, MAX_DEPTH, Message, MessageType, Schema, check};

use crate::Result;
use crate::error::{Quoted, unprintable};

/// The type that a URL names, or else the reason that there is none.
pub fn resolve(schema: &'static Schema, url: &str) -> Result<&'static MessageType, String> {
    let found = url.rsplit_once('/').and_then(|(_, name)| schema.message(name));
    found.ok_or_else(|| format!("the schema has no type for the Any {}", Quoted(url)))
}

/// The URL and the message in an `Any` that lies `depth` levels below the root.
pub fn unpack<'l>(
    schema: &'static Schema,
    any: &'l Level,
    depth: usize,
) -> Result<(&'l str, Message<'l>)> {
    let [url, bytes] =
        [0, 1].map(|at| any.get(&any.ty().fields()[at]).map_or(&[][..], |value| value.bytes()));
    let url = str::from_utf8(url).unwrap_or_default();
    let ty = resolve(schema, url).or_else(unprintable)?;
    match check(ty, bytes) {
        Ok(below) if depth + 1 + usize::from(below) <= MAX_DEPTH => {
            Ok((url, Message::checked(ty, Chunk::borrowed(bytes), below)))
        }
        Ok(_) => unprintable(tfproto_core::Error::TooDeep),
        Err(tfproto_core::Error::Decode(error)) => unprintable(format_args!("an Any is {error}")),
        Err(error) => Err(error.into()),
    }
}
