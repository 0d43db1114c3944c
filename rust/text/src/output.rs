//! The buffer that both printers write to.

use tfproto_core::interrupt::{self, STRIDE};
use tfproto_core::{Kind, Message};

use crate::cursor::{ByteSet, span};
use crate::{Result, floats};

/// Copying this many bytes and cutting off the surplus is quicker than a call to `memcpy`.
const SHORT: usize = 32;

/// A field's name as it is printed, padded so that a short one can be copied at a fixed size.
pub struct Label {
    len: usize,
    padded: Vec<u8>,
}

impl From<Vec<u8>> for Label {
    fn from(mut padded: Vec<u8>) -> Self {
        let len = padded.len();
        padded.resize(len.max(SHORT), 0);
        Self { len, padded }
    }
}

pub struct Output {
    pub bytes: Vec<u8>,
    /// The length at which to pause next.
    next_pause: usize,
}

impl Output {
    pub fn for_message(message: &Message) -> Self {
        Self {
            bytes: Vec::with_capacity(256 + 6 * message.size().min(1 << 24)),
            next_pause: STRIDE,
        }
    }

    #[inline(always)]
    pub fn put(&mut self, text: impl AsRef<[u8]>) {
        self.bytes.extend_from_slice(text.as_ref());
    }

    #[inline(always)]
    pub fn label(&mut self, label: &Label) {
        let end = self.bytes.len() + label.len;
        match <&[u8; SHORT]>::try_from(&*label.padded) {
            Ok(short) => self.put(short),
            Err(_) => self.put(&label.padded),
        }
        self.bytes.truncate(end);
    }

    #[inline(always)]
    pub fn spaces(&mut self, count: usize) {
        let end = self.bytes.len() + count;
        self.put([b' '; SHORT]);
        self.bytes.resize(end, b' ');
    }

    /// Comes before each value. Now and then it looks for an interrupt, and makes room: indented
    /// text can be hundreds of times the size of its message.
    #[inline(always)]
    pub fn tick(&mut self) -> Result<()> {
        if self.bytes.len() < self.next_pause { Ok(()) } else { self.pause() }
    }

    /// Counts input that was scanned, and may have given no output.
    pub fn count_scan(&mut self, bytes: usize) {
        self.next_pause = self.next_pause.saturating_sub(bytes);
    }

    #[cold]
    fn pause(&mut self) -> Result<()> {
        self.next_pause = self.bytes.len() + STRIDE;
        self.bytes.try_reserve(2 * STRIDE).map_err(tfproto_core::Error::from)?;
        Ok(interrupt::poll()?)
    }

    /// Writes an integer or a bool, or an enum's number.
    #[inline(always)]
    pub fn integer(&mut self, kind: Kind, number: u64) {
        match (kind, number) {
            (Kind::Bool, 0) => self.put("false"),
            (Kind::Bool, _) => self.put("true"),
            (_, ..10) => self.put([b'0' + number as u8]),
            (_, ..100_000_000) => self.digits(number),
            _ => self.long_integer(kind, number),
        }
    }

    /// Writes a number from 1 to 99,999,999. Its digits are split in halves three times, within
    /// one word, which spares the copy out of a buffer.
    #[inline(always)]
    fn digits(&mut self, number: u64) {
        let fours = (number / 10_000) | (number % 10_000) << 32;
        let hundreds = (fours * 10_486) >> 20 & 0x0000_007f_0000_007f;
        let twos = hundreds | (fours - 100 * hundreds) << 16;
        let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
        let digits = tens | (twos - 10 * tens) << 8;
        let zeros = digits.trailing_zeros() / 8;
        self.put(((digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros)).to_le_bytes());
        self.bytes.truncate(self.bytes.len() - zeros as usize);
    }

    #[inline(never)]
    fn long_integer(&mut self, kind: Kind, number: u64) {
        let mut buffer = itoa::Buffer::new();
        self.put(if kind.is_signed() {
            buffer.format(number as i64)
        } else {
            buffer.format(number)
        });
    }

    /// Writes a float or a double. `names` spells NaN, infinity and negative infinity.
    #[inline]
    pub fn real(&mut self, kind: Kind, bits: u64, names: [&str; 3]) {
        let float = f32::from_bits(bits as u32);
        match if kind == Kind::Float { float.into() } else { f64::from_bits(bits) } {
            value if value.is_nan() => self.put(names[0]),
            f64::INFINITY => self.put(names[1]),
            f64::NEG_INFINITY => self.put(names[2]),
            // Even a float holds six digits exactly.
            value @ 1.0..1e6 if f64::from(value as u32) == value => {
                self.digits(value as u64);
                self.put(".0");
            }
            _ if kind == Kind::Float => floats::put_float(float, &mut self.bytes),
            value => floats::put_double(value, &mut self.bytes),
        }
    }

    /// Writes the bytes at the start of `text` that are in `plain`, and gives the rest.
    #[inline(always)]
    pub fn put_plain<'t>(&mut self, text: &'t [u8], plain: &ByteSet) -> &'t [u8] {
        let (head, rest) = text.split_at(span(text, plain));
        self.put(head);
        rest
    }
}
