//! Immutable bytes that are cheap to clone and to slice.

use std::ops::Deref;
use std::sync::Arc;

/// A buffer that someone else allocated. It must give the same bytes each time.
pub type Owner = Arc<dyn AsRef<[u8]> + Send + Sync>;

const INLINE: usize = 30;

/// Bytes that are either borrowed or, as `Chunk<'static>`, kept alive by a reference count.
///
/// Slices of a borrowed chunk are borrowed too, so code that only reads touches no count.
#[derive(Clone)]
pub struct Chunk<'a>(Repr<'a>);

#[derive(Clone)]
enum Repr<'a> {
    Borrowed(&'a [u8]),
    Inline { len: u8, data: [u8; INLINE] },
    Heap { start: u32, len: u32, buffer: Arc<[u8]> },
    Foreign { start: u32, len: u32, owner: Owner },
}

impl<'a> Chunk<'a> {
    pub const EMPTY: Self = Self::borrowed(&[]);

    #[inline]
    pub const fn borrowed(bytes: &'a [u8]) -> Self {
        Self(Repr::Borrowed(bytes))
    }

    #[inline]
    pub fn copy(bytes: &[u8]) -> Self {
        if bytes.len() <= INLINE {
            let mut data = [0; INLINE];
            data[..bytes.len()].copy_from_slice(bytes);
            return Self(Repr::Inline { len: bytes.len() as u8, data });
        }
        Self(Repr::Heap { start: 0, len: clamp(bytes.len()), buffer: bytes.into() })
    }

    /// `len` new bytes, which `write` fills in.
    #[inline]
    pub fn filled(len: usize, write: impl FnOnce(&mut [u8])) -> Self {
        if len <= INLINE {
            let mut data = [0; INLINE];
            write(&mut data[..len]);
            return Self(Repr::Inline { len: len as u8, data });
        }
        let mut buffer: Arc<[u8]> = std::iter::repeat_n(0, len).collect();
        write(Arc::make_mut(&mut buffer));
        Self(Repr::Heap { start: 0, len: clamp(len), buffer })
    }

    /// Shares all of `owner`'s bytes.
    pub fn shared(owner: Owner) -> Self {
        Self(Repr::Foreign { start: 0, len: clamp((*owner).as_ref().len()), owner })
    }

    /// `part`, kept alive in the same way as this chunk. Bytes from elsewhere are copied.
    #[inline]
    pub fn slice(&self, part: &[u8]) -> Self {
        match self.0 {
            Repr::Borrowed(whole) => match whole.get(range_in(whole, part)) {
                Some(part) => Self::borrowed(part),
                None => self.slice_counted(part),
            },
            _ => self.slice_counted(part),
        }
    }

    #[inline(never)]
    fn slice_counted(&self, part: &[u8]) -> Self {
        let range = range_in(self, part);
        if part.len() <= INLINE || self.get(range.clone()).is_none() {
            return Self::copy(part);
        }
        let (skip, len) = (range.start as u32, part.len() as u32);
        match &self.0 {
            Repr::Heap { start, buffer, .. } => {
                Self(Repr::Heap { start: start + skip, len, buffer: buffer.clone() })
            }
            Repr::Foreign { start, owner, .. } => {
                Self(Repr::Foreign { start: start + skip, len, owner: owner.clone() })
            }
            Repr::Borrowed(_) | Repr::Inline { .. } => Self::copy(part),
        }
    }

    #[inline]
    pub fn view(&self) -> Chunk<'_> {
        Chunk::borrowed(self)
    }

    #[inline(never)]
    fn owned_bytes(&self) -> &[u8] {
        let (whole, start, len) = match &self.0 {
            Repr::Borrowed(bytes) => return bytes,
            Repr::Inline { len, data } => return &data[..usize::from(*len)],
            Repr::Heap { start, len, buffer } => (&**buffer, start, len),
            Repr::Foreign { start, len, owner } => ((**owner).as_ref(), start, len),
        };
        &whole[*start as usize..][..*len as usize]
    }
}

/// A chunk of 4 GiB or more reads as just under 4 GiB, which is still refused as too large.
fn clamp(len: usize) -> u32 {
    u32::try_from(len).unwrap_or(u32::MAX)
}

/// Where `part` lies in `whole`. The range is out of bounds if it lies elsewhere.
#[inline]
fn range_in(whole: &[u8], part: &[u8]) -> std::ops::Range<usize> {
    let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    start..start.wrapping_add(part.len())
}

impl Deref for Chunk<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self.0 {
            Repr::Borrowed(bytes) => bytes,
            _ => self.owned_bytes(),
        }
    }
}

impl From<Vec<u8>> for Chunk<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        if bytes.len() <= 256 { Self::copy(&bytes) } else { Self::shared(Arc::new(bytes)) }
    }
}
