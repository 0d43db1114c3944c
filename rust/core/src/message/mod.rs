//! Frozen messages: checked bytes, or a level of values that shares its children.

mod canonical;
mod decode;
mod draft;
mod equal;
pub mod flat;
pub mod lens;
mod level;
mod list;
mod map;
mod map_view;
mod number_view;
mod orderly;
mod outline;
mod packed;
pub mod path;
pub mod read;
mod rope;
mod shared;
mod value;
pub mod walk;
mod write;

use std::borrow::Cow;

use triomphe::Arc;

pub use canonical::canonical_unknown;
pub use draft::Draft;
pub use level::Level;
pub use list::{List, ListIter};
pub use map::Map;
pub use map_view::MapView;
pub use number_view::NumberView;
pub use outline::{FieldRecords, Spot};
pub use packed::{Packed, Unpacker};
pub use read::Datum;
pub use shared::Shared;
pub use value::{Elements, Value};
pub use write::{FieldWriter, Open};

use crate::wire::BufMut;
use crate::{Chunk, Error, Field, MAX_DEPTH, MAX_SIZE, MessageType, Result, check};

/// A built message up to this size is encoded at once. Its bytes are far smaller than its values,
/// and they hold no other buffer alive.
const SMALL: usize = 1024;

/// An immutable message. It is valid, and within the limits on size and depth.
#[derive(Clone)]
pub struct Message<'a> {
    ty: &'static MessageType,
    /// At least the number of levels below this one.
    depth: usize,
    body: Body<'a>,
}

#[derive(Clone)]
enum Body<'a> {
    Wire(Chunk<'a>),
    /// A singular field that came more than once. Its value is that of the pieces joined.
    Pieces(Arc<Pieces<'a>>),
    Built(Arc<Built<'a>>),
}

#[derive(Clone)]
struct Pieces<'a> {
    chunks: Vec<Chunk<'a>>,
    size: usize,
}

struct Built<'a> {
    level: Level<'a>,
    size: usize,
}

impl<'a> Message<'a> {
    #[inline]
    pub const fn empty(ty: &'static MessageType) -> Self {
        Self::checked(ty, Chunk::EMPTY, 0)
    }

    #[inline]
    pub fn parse(ty: &'static MessageType, bytes: Chunk<'a>) -> Result<Self> {
        let depth = check(ty, &bytes)?;
        Ok(Self::checked(ty, bytes, depth))
    }

    /// Wraps bytes for which [`check`] gave `depth`. Other bytes read as if cut at their fault.
    #[inline]
    pub const fn checked(ty: &'static MessageType, bytes: Chunk<'a>, depth: u8) -> Self {
        Self::wire(ty, bytes, depth as usize)
    }

    #[inline(always)]
    const fn wire(ty: &'static MessageType, bytes: Chunk<'a>, depth: usize) -> Self {
        Self { ty, depth, body: Body::Wire(bytes) }
    }

    /// Freezes a level. Every constructor and every edit ends here.
    #[inline]
    pub fn new(mut level: Level<'a>) -> Result<Self> {
        for (_, value) in &mut level.fields {
            match value {
                // A list this long is seldom in a small message, and is then summed only once.
                Value::List(list) if list.len() > SMALL / 16 => _ = list.freeze(),
                _ => {}
            }
        }
        let (size, depth) = level.measure()?;
        if size <= SMALL {
            return Ok(level.flatten(size, depth));
        }
        level.share();
        Ok(Self { ty: level.ty(), depth, body: Body::Built(Arc::new(Built { level, size })) })
    }

    #[inline]
    pub fn ty(&self) -> &'static MessageType {
        self.ty
    }

    /// The length of [`Self::to_bytes`].
    #[inline]
    pub fn size(&self) -> usize {
        match &self.body {
            Body::Wire(chunk) => chunk.len(),
            Body::Pieces(pieces) => pieces.size,
            Body::Built(built) => built.size,
        }
    }

    /// The encoded message, if it lies in one piece.
    #[inline]
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Body::Wire(chunk) = &self.body { Some(chunk) } else { None }
    }

    /// Writes [`Self::size`] bytes. What was not edited goes out as it came in.
    #[inline]
    pub fn write(&self, out: &mut impl BufMut) {
        match self.parts() {
            Ok(chunks) => chunks.iter().for_each(|chunk| out.put_slice(chunk)),
            Err(level) => write::copy(level, out),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.size());
        self.write(&mut out);
        out
    }

    /// The bytes in one piece. A copy, if it takes one, can be interrupted or run out of memory.
    #[inline]
    pub fn contiguous(&self) -> Result<Cow<'_, [u8]>> {
        if let Some(bytes) = self.as_bytes() {
            return Ok(bytes.into());
        }
        let mut out = Vec::new();
        out.try_reserve_exact(self.size())?;
        if self.size() >= crate::interrupt::HUGE {
            crate::interrupt::fault_in(out.spare_capacity_mut())?;
        }
        self.write(&mut out);
        Ok(out.into())
    }

    /// The same message in a buffer of its own.
    #[inline]
    pub fn compact(&self) -> Message<'static> {
        if let Some(bytes) = self.as_bytes() {
            return Message::wire(self.ty, Chunk::copy(bytes), self.depth);
        }
        Message::wire(
            self.ty,
            Chunk::filled(self.size(), |mut out| self.write(&mut out)),
            self.depth,
        )
    }

    /// The same message, borrowed, if it lies in one piece.
    #[inline(always)]
    pub fn borrowed(&self) -> Option<Message<'_>> {
        Some(Message::wire(self.ty, Chunk::borrowed(self.as_bytes()?), self.depth))
    }

    /// The same bytes as slices of `whole`, or as copies if they lie elsewhere. Gives `None` for a
    /// message that holds values instead of bytes.
    pub fn rehome<'b>(&self, whole: &Chunk<'b>) -> Option<Message<'b>> {
        let mut parts = self.parts().ok()?.iter().map(|chunk| whole.slice(chunk));
        let mut message = Message::wire(self.ty, parts.next()?, self.depth);
        parts.for_each(|part| message.join(part));
        Some(message)
    }

    /// The top level, to read. Its values borrow from this message.
    ///
    /// Only a large level can fail, by an interrupt or for lack of memory.
    #[inline]
    pub fn level(&self) -> Result<Cow<'_, Level<'_>>> {
        match self.parts() {
            Ok(chunks) => Level::decode(self.ty, self.depth, chunks, Chunk::view).map(Cow::Owned),
            Err(level) => Ok(Cow::Borrowed(level)),
        }
    }

    /// [`Self::level`], to edit. Its values share this message's buffers.
    #[inline]
    pub fn to_level(&self) -> Result<Level<'a>> {
        match self.parts() {
            Ok(chunks) => Level::decode(self.ty, self.depth, chunks, Chunk::clone),
            Err(level) => Ok(level.clone()),
        }
    }

    /// One field's value, without decoding the others. It takes a pass over this level, which
    /// cannot be interrupted.
    #[inline]
    pub fn get(&self, field: &'static Field) -> Option<Cow<'_, Value<'a>>> {
        match self.parts() {
            Ok(chunks) => decode::one_field(field, self.depth, chunks).map(Cow::Owned),
            Err(level) => level.get(field).map(Cow::Borrowed),
        }
    }

    /// This message with `other` merged into it, by protobuf's rules. The types must be the same.
    pub fn merge(&self, other: &Self) -> Result<Self> {
        let mut level = self.to_level()?;
        level.merge_from(other)?;
        Self::new(level)
    }

    /// The encoded pieces, or else the level of values.
    #[inline]
    fn parts(&self) -> std::result::Result<&[Chunk<'a>], &Level<'a>> {
        match &self.body {
            Body::Wire(chunk) => Ok(std::slice::from_ref(chunk)),
            Body::Pieces(pieces) => Ok(&pieces.chunks),
            Body::Built(built) => Err(&built.level),
        }
    }

    /// Adds checked bytes that merge into this message.
    fn join(&mut self, piece: Chunk<'a>) {
        let size = self.size() + piece.len();
        match &mut self.body {
            _ if piece.is_empty() => {}
            Body::Pieces(pieces) => {
                let pieces = Arc::make_mut(pieces);
                pieces.chunks.push(piece);
                pieces.size = size;
            }
            _ => {
                let first = match &self.body {
                    Body::Wire(chunk) => chunk.clone(),
                    _ => self.to_bytes().into(),
                };
                self.body = Body::Pieces(Arc::new(Pieces { chunks: vec![first, piece], size }));
            }
        }
    }

    #[cold]
    fn exact_depth(&self) -> Result<usize> {
        match self.parts() {
            Ok(chunks) => {
                chunks.iter().try_fold(0, |most, chunk| Ok(most.max(check(self.ty, chunk)?.into())))
            }
            Err(level) => level.exact_depth(),
        }
    }
}

impl<'a> Level<'a> {
    /// The level as it now stands. Later edits copy the containers that they share with it.
    pub fn snapshot(&mut self) -> Result<Message<'a>> {
        self.share();
        Message::new(self.clone())
    }

    /// The encoded size and a bound on the depth, if both are within their limits.
    #[inline]
    fn measure(&self) -> Result<(usize, usize)> {
        let size = write::size(self);
        if size > MAX_SIZE {
            return Err(Error::TooLarge);
        }
        let mut depth = self.depth(|value| Ok(value.depth()))?;
        if depth > MAX_DEPTH {
            depth = self.exact_depth()?;
        }
        if depth > MAX_DEPTH { Err(Error::TooDeep) } else { Ok((size, depth)) }
    }

    fn exact_depth(&self) -> Result<usize> {
        let deeper = |most: usize, child: &Message| Ok(most.max(1 + child.exact_depth()?));
        self.depth(|value| value.messages().try_fold(0, deeper))
    }

    #[inline]
    fn flatten(&self, size: usize, depth: usize) -> Message<'static> {
        Message::wire(self.ty(), Chunk::filled(size, |mut out| write::copy(self, &mut out)), depth)
    }

    /// Freezes the level into a buffer of its own, so that it borrows nothing.
    pub fn to_compact(&self) -> Result<Message<'static>> {
        let (size, depth) = self.measure()?;
        Ok(self.flatten(size, depth))
    }
}
