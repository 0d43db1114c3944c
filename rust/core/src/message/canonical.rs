//! The deterministic encoding: fields by number, map keys ascending, the shortest varints, and
//! then unknown fields in a stable order by number.

use super::write::{self, FieldWriter, Open, Sink};
use super::{Map, Message, Packed, orderly};
use crate::interrupt::Ticker;
use crate::wire::{Payload, WireRecords, WireType};
use crate::{Error, Field, Kind, MAX_DEPTH, MAX_SIZE, Result};

/// A search for flaws cannot be interrupted, so a larger message is searched a child at a time.
const SEARCHED: usize = 16 << 20;

impl Message<'_> {
    /// Encodes every level afresh. Equal messages give equal bytes.
    pub fn to_deterministic_bytes(&self) -> Result<Vec<u8>> {
        let mut sink = Canonical::new(self.size());
        sink.message(self);
        sink.outcome?;
        Some(sink.out.finish()).filter(|out| out.len() <= MAX_SIZE).ok_or(Error::TooLarge)
    }
}

/// The deterministic form of valid encoded unknown fields.
pub fn canonical_unknown(encoded: &[u8]) -> Result<Vec<u8>> {
    if encoded.len() > MAX_SIZE {
        return Err(Error::TooLarge);
    }
    let mut sink = Canonical::new(encoded.len());
    sink.unknown(encoded);
    sink.outcome.map(|()| sink.out.finish())
}

struct Canonical {
    out: FieldWriter,
    /// How many levels are open, the root included.
    open: usize,
    /// The address of the first flaw below the open level, which spares a second search for it.
    flaw: usize,
    ticker: Ticker,
    outcome: Result<()>,
}

impl Canonical {
    fn new(capacity: usize) -> Self {
        Self {
            out: FieldWriter::with_capacity(capacity),
            open: 0,
            flaw: 0,
            ticker: Ticker::default(),
            outcome: Ok(()),
        }
    }

    /// Counts a step, and says whether the output is still wanted.
    #[inline(always)]
    fn goes_on(&mut self, bytes: usize) -> bool {
        if let Err(error) = self.ticker.tick(bytes) {
            self.outcome = Err(error);
        }
        self.outcome.is_ok()
    }
}

impl Sink for Canonical {
    #[inline(always)]
    fn key(&mut self, number: u32, wire: WireType) {
        self.out.key(number, wire);
    }

    #[inline(always)]
    fn record(&mut self, number: u32, payload: Payload) {
        self.out.record(number, payload);
    }

    /// The old length is nearly always the new one.
    #[inline(always)]
    fn open(&mut self, number: u32, len: usize) -> Open {
        self.out.open(number, len)
    }

    #[inline(always)]
    fn close(&mut self, open: Open) {
        self.out.close(open);
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.out.raw(bytes);
    }

    fn message(&mut self, message: &Message) {
        if message.size() == 0 || self.outcome.is_err() {
            return;
        }
        self.goes_on(message.size());
        let outer_flaw = self.flaw;
        if let Some(bytes) = message.as_bytes().filter(|bytes| bytes.len() <= SEARCHED)
            && outer_flaw.wrapping_sub(bytes.as_ptr().addr()) >= bytes.len()
        {
            let Err(flaw) = orderly::copy_sorted(message.ty, bytes, self.out.buffer()) else {
                return;
            };
            self.flaw = flaw;
        }
        self.open += 1;
        match message.level() {
            Ok(level) => write::level(&level, self),
            Err(error) => self.outcome = Err(error),
        }
        (self.open, self.flaw) = (self.open - 1, outer_flaw);
    }

    fn run(&mut self, kind: Kind, packed: &Packed) {
        if kind.wire_type() != WireType::Varint {
            return self.raw(packed.bytes());
        }
        for number in packed.numbers(kind) {
            kind.encode(number).put_value(self.out.buffer());
            if !self.goes_on(0) {
                break;
            }
        }
    }

    fn unknown(&mut self, encoded: &[u8]) {
        let mut starts = Vec::new();
        let (mut records, mut start) = (WireRecords(encoded), 0);
        while let Some((number, _)) = records.next().filter(|_| self.goes_on(0)) {
            starts.push((number, start));
            start = (encoded.len() - records.0.len()) as u32;
        }
        if self.goes_on(encoded.len()) {
            starts.sort_by_key(|(number, _)| *number);
        }
        for (_, start) in starts {
            match WireRecords(&encoded[start as usize..]).next().filter(|_| self.goes_on(0)) {
                Some((number, Payload::Group(body))) => {
                    self.key(number, WireType::StartGroup);
                    self.unknown(body);
                    self.key(number, WireType::EndGroup);
                }
                Some((number, payload)) => self.record(number, payload),
                None => break,
            }
        }
    }

    fn map(&mut self, number: u32, fields: [&Field; 2], map: &Map) {
        // An entry on the last level came without its message, which would not fit below it.
        let is_full = self.open == MAX_DEPTH && fields[1].kind.message().is_some();
        self.open += 1;
        for (key, value) in map.sorted(fields[0].kind) {
            let parts = [(fields[0], key), (fields[1], value)];
            write::entry(number, parts[..2 - usize::from(is_full)].iter().copied(), self);
            if !self.goes_on(0) {
                break;
            }
        }
        self.open -= 1;
    }
}
