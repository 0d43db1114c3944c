//! Frames and compresses records. The caller writes the bytes out.

use flate2::{Compress, FlushCompress, Status};
use tfproto_core::interrupt;

use super::compression::PROBE;
use super::{Compression, Framing};
use crate::{Error, Result};

/// Bytes are handed over, and compressed, in pieces of about this size.
const PIECE: usize = 256 << 10;

pub struct Writer {
    pub framing: Framing,
    /// Framed records that have not been handed over.
    pending: Vec<u8>,
    deflater: Option<Compress>,
    has_begun: bool,
}

impl Writer {
    pub fn new(framing: Framing, compression: Option<Compression>) -> Result<Self> {
        let deflater = compression.map(Compression::deflater).transpose()?;
        Ok(Self { framing, pending: Vec::new(), deflater, has_begun: false })
    }

    #[inline]
    pub fn push(&mut self, record: &[u8]) -> Result<()> {
        self.framing.put(record.len(), &mut self.pending, |out| out.extend_from_slice(record))
    }

    /// Adds records that are framed already.
    pub fn push_framed(&mut self, mut framed: Vec<u8>) {
        if self.pending.is_empty() {
            self.pending = framed
        } else {
            self.pending.append(&mut framed)
        }
    }

    /// How many bytes wait to be compressed.
    pub fn work(&self) -> usize {
        if self.deflater.is_some() { self.pending.len() } else { 0 }
    }

    pub fn is_full(&self) -> bool {
        self.pending.len() >= PIECE
    }

    /// The file's next bytes. The compressor may hold some back.
    pub fn take(&mut self) -> Result<Vec<u8>> {
        self.drain(FlushCompress::None)
    }

    /// The next bytes, after which a reader can get every record so far.
    pub fn flush(&mut self) -> Result<Vec<u8>> {
        self.drain(FlushCompress::Sync)
    }

    /// The file's last bytes.
    pub fn finish(&mut self) -> Result<Vec<u8>> {
        self.drain(FlushCompress::Finish)
    }

    fn take_plain(&mut self) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.pending);
        // A delimited file can start as a compressed one does, and would be read as that. Its first
        // length then has one byte, and means the same to any reader with a second byte of zero.
        let head = &bytes[..bytes.len().min(PROBE)];
        let is_first = !self.has_begun && !head.is_empty() && self.framing == Framing::Delimited;
        if is_first && Compression::detect(self.framing, head, false) != Some(None) {
            bytes.splice(..1, [bytes[0] | 0x80, 0]);
        }
        self.has_begun |= !bytes.is_empty();
        bytes
    }

    fn drain(&mut self, flush: FlushCompress) -> Result<Vec<u8>> {
        let Some(deflater) = &mut self.deflater else {
            return Ok(self.take_plain());
        };
        let (mut rest, mut out) = (&self.pending[..], Vec::new());
        loop {
            interrupt::poll()?;
            out.try_reserve(PIECE)?;
            let (piece, before) = (&rest[..rest.len().min(PIECE)], deflater.total_in());
            let mode = if piece.len() == rest.len() { flush } else { FlushCompress::None };
            let status = deflater.compress_vec(piece, &mut out, mode);
            let status = status.map_err(|error| Error::Value(error.to_string()))?;
            rest = &rest[(deflater.total_in() - before) as usize..];
            // zlib has done all that was asked once it leaves room in the output.
            if status == Status::StreamEnd || rest.is_empty() && out.len() < out.capacity() {
                self.pending.clear();
                return Ok(out);
            }
        }
    }
}
