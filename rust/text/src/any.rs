//! `google.protobuf.Any`: a type's URL and a message's bytes.

use tfproto_core::message::flat::Flat;
use tfproto_core::{Chunk, MAX_DEPTH, Message, MessageType, Schema, check};

use crate::Result;
use crate::error::{Quoted, unprintable};

/// The type that a URL names, or else the reason that there is none.
pub fn resolve(schema: &'static Schema, url: &str) -> Result<&'static MessageType, String> {
    let found = url.rsplit_once('/').and_then(|(_, name)| schema.message(name));
    found.ok_or_else(|| format!("the schema has no type for the Any {}", Quoted(url)))
}

/// The URL, the type and the checked bytes in an `Any` that lies `depth` levels below the root.
pub fn unpack<'a>(
    schema: &'static Schema,
    any: &Flat<'a>,
    depth: usize,
) -> Result<(&'a str, &'static MessageType, &'a [u8])> {
    let mut parts = [&[][..]; 2];
    any.fields().for_each(|(field, items)| parts[field.index] = items[0].bytes);
    let [url, bytes] = parts;
    let url = str::from_utf8(url).unwrap_or_default();
    let ty = resolve(schema, url).or_else(unprintable)?;
    match check(ty, bytes) {
        Ok(below) if depth + 1 + usize::from(below) <= MAX_DEPTH => Ok((url, ty, bytes)),
        Ok(_) => unprintable(tfproto_core::Error::TooDeep),
        Err(tfproto_core::Error::Decode(error)) => unprintable(format_args!("an Any is {error}")),
        Err(error) => Err(error.into()),
    }
}

/// The path of the first unknown field in what [`unpack`] gave.
pub fn first_unknown_field(ty: &'static MessageType, bytes: &[u8]) -> Result<Option<String>> {
    Ok(Message::checked(ty, Chunk::borrowed(bytes), MAX_DEPTH as u8).first_unknown_field()?)
}
