//! Immutable bytes that are cheap to clone and to slice. This holds the core's only `unsafe`.

use std::ops::Deref;
use std::sync::Arc;

use triomphe::ThinArc;

/// A buffer that someone else allocated.
pub type Owner = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// One counted allocation: either the bytes themselves, or their owner.
type Buffer = ThinArc<Option<Owner>, u8>;

/// Bytes that are either borrowed or, as `Chunk<'static>`, kept alive by a reference count.
///
/// Slices of a borrowed chunk are borrowed too, so code that only reads touches no count. Both
/// forms are the same three words, so using one takes no branch.
#[derive(Clone)]
pub struct Chunk<'a> {
    /// If there is a buffer, this lies in it, and is lent only for as long as the chunk is.
    bytes: &'a [u8],
    buffer: Option<Buffer>,
}

impl<'a> Chunk<'a> {
    pub const EMPTY: Self = Self::borrowed(&[]);

    #[inline(always)]
    pub const fn borrowed(bytes: &'a [u8]) -> Self {
        Self { bytes, buffer: None }
    }

    #[inline(always)]
    pub fn copy(bytes: &[u8]) -> Self {
        if bytes.is_empty() { Self::EMPTY } else { Self::whole(copied(bytes)) }
    }

    /// `len` new bytes, which `write` fills in.
    #[inline]
    pub fn filled(len: usize, write: impl FnOnce(&mut [u8])) -> Self {
        let mut buffer = Buffer::from_header_and_iter(None, std::iter::repeat_n(0, len));
        buffer.with_arc_mut(|new| triomphe::Arc::get_mut(new).map(|new| write(new.slice_mut())));
        Self::whole(buffer)
    }

    /// Shares all of `owner`'s bytes.
    #[inline]
    pub fn shared(owner: Owner) -> Self {
        Self::whole(Buffer::from_header_and_slice(Some(owner), &[]))
    }

    #[inline(always)]
    fn whole(buffer: Buffer) -> Self {
        let bytes = buffer.header.header.as_deref().map_or(&buffer.slice, AsRef::as_ref);
        // SAFETY: the bytes are borrowed from an allocation that does not move, and that is never
        // lent mutably again. Every chunk that points into it holds a count on it.
        #[allow(unsafe_code)]
        let bytes = unsafe { &*std::ptr::from_ref(bytes) };
        Self { bytes, buffer: Some(buffer) }
    }

    /// `part`, kept alive in the same way as this chunk. Bytes from elsewhere are copied.
    #[inline(always)]
    pub fn slice(&self, part: &[u8]) -> Self {
        let start = part.as_ptr().addr().wrapping_sub(self.bytes.as_ptr().addr());
        match self.bytes.get(start..start.wrapping_add(part.len())) {
            Some(bytes) => Self { bytes, buffer: self.buffer.clone() },
            None if part.is_empty() => Self::EMPTY,
            None => Self::whole(copied(part)),
        }
    }

    #[inline(always)]
    pub fn view(&self) -> Chunk<'_> {
        Chunk::borrowed(self.bytes)
    }
}

#[inline(never)]
fn copied(bytes: &[u8]) -> Buffer {
    Buffer::from_header_and_slice(None, bytes)
}

impl Deref for Chunk<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.bytes
    }
}

impl From<Vec<u8>> for Chunk<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        if bytes.len() <= 256 { Self::copy(&bytes) } else { Self::shared(Arc::new(bytes)) }
    }
}
