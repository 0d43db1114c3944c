//! The buffer that both printers write to.

use tfproto_core::interrupt::Ticker;
use tfproto_core::{Kind, Message};

use crate::cursor::{Class, span};
use crate::{Result, floats};

pub struct Output {
    pub bytes: Vec<u8>,
    ticker: Ticker,
}

impl Output {
    pub fn for_message(message: &Message) -> Self {
        Self { bytes: Vec::with_capacity(256 + 4 * message.size()), ticker: Ticker::default() }
    }

    #[inline(always)]
    pub fn put(&mut self, text: impl AsRef<[u8]>) {
        self.bytes.extend_from_slice(text.as_ref());
    }

    /// A copy of fixed size that is then cut is quicker than a call to `memset`.
    #[inline(always)]
    pub fn spaces(&mut self, count: usize) {
        let end = self.bytes.len() + count;
        self.put([b' '; 32]);
        self.bytes.resize(end, b' ');
    }

    /// Counts one value towards the next look for an interrupt.
    #[inline(always)]
    pub fn tick(&mut self) -> Result<()> {
        Ok(self.ticker.tick(16)?)
    }

    /// Writes an integer or a bool, or an enum's number.
    #[inline]
    pub fn integer(&mut self, kind: Kind, number: u64) {
        match (kind, number) {
            (Kind::Bool, 0) => self.put("false"),
            (Kind::Bool, _) => self.put("true"),
            (_, ..10) => self.put([b'0' + number as u8]),
            _ if kind.is_signed() => self.put(itoa::Buffer::new().format(number as i64)),
            _ => self.put(itoa::Buffer::new().format(number)),
        }
    }

    /// Writes a float or a double. `names` spells NaN, infinity and negative infinity.
    #[inline]
    pub fn real(&mut self, kind: Kind, bits: u64, names: [&str; 3]) {
        let float = f32::from_bits(bits as u32);
        match if kind == Kind::Float { float.into() } else { f64::from_bits(bits) } {
            value if value.is_nan() => self.put(names[0]),
            f64::INFINITY => self.put(names[1]),
            f64::NEG_INFINITY => self.put(names[2]),
            _ if kind == Kind::Float => floats::put_float(float, &mut self.bytes),
            value => floats::put_double(value, &mut self.bytes),
        }
    }

    /// Writes the bytes at the start of `text` that are in `plain`, and gives the rest.
    #[inline(always)]
    pub fn put_plain<'t>(&mut self, text: &'t [u8], plain: &Class) -> &'t [u8] {
        let (head, rest) = text.split_at(span(text, plain));
        self.put(head);
        rest
    }
}
