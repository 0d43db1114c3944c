//! Finds where the records of a plain file lie.

use tfproto_core::MAX_SIZE;

use super::compression::PROBE;
use super::framing::{MAX_HEADER, TRAILER, checksum, cut_short};
use super::{Block, Blocks, Compression, Framing, Input, Reader, Size};
use crate::{Cause, Error, Place, Result};

/// How much is read at once while records are small enough to lie many to a read.
const SCAN_SIZE: usize = 64 << 10;

/// Records that follow one another in a file. A sound file has one run.
#[derive(Default)]
pub struct Run {
    /// The number of the first record in its file.
    pub first: u64,
    /// Where each record starts, and where the last one ends.
    pub offsets: Vec<u64>,
    /// The checksum of each record's data, by which a file that was written anew is known. An
    /// index from a pickle of format 1 has none.
    pub checksums: Vec<[u8; 4]>,
}

impl Run {
    /// Reads only the bytes around each TFRecord's data.
    pub fn from_headers(input: &Input) -> Result<Self> {
        let (mut file, framing) = (input.open()?, Framing::TfRecord);
        let size = file.size()?;
        let mut buffer = vec![0; SCAN_SIZE];
        let (mut start, mut filled) = (0, file.read_at(&mut buffer[..PROBE], 0)?);
        if let Some(Some(format)) = Compression::detect(framing, &buffer[..filled], true) {
            return Err(Error::Compressed(file.name, format));
        }
        let (mut run, mut offset) = (Self { offsets: vec![0], ..Self::default() }, 0);
        while offset < size {
            let record = run.checksums.len() as u64;
            let fail =
                |cause| Place { record, file: Some((input.name.clone(), offset)) }.error(cause);
            let header = &buffer[(offset - start) as usize..filled];
            let total = match framing.frame(header, MAX_SIZE) {
                Ok(Some(frame)) if frame.total as u64 <= size - offset => frame.total,
                Ok(frame) => return Err(fail(cut_short(frame, (size - offset) as usize))),
                Err(Cause::Corrupt(reason)) if record == 0 => {
                    return Err(fail(Cause::BadStart(reason, header.into())));
                }
                Err(cause) => return Err(fail(cause)),
            };
            let end = offset + total as u64;
            let trailer = end - TRAILER as u64;
            if size.min(end + MAX_HEADER as u64) > start + filled as u64 {
                let len = if total > SCAN_SIZE / 8 { TRAILER + MAX_HEADER } else { SCAN_SIZE };
                (start, filled) = (trailer, file.read_at(&mut buffer[..len], trailer)?);
            }
            let sum = buffer[(trailer - start) as usize..filled].first_chunk();
            run.push(end, *sum.ok_or_else(|| fail(Cause::Changed))?)?;
            offset = end;
        }
        Ok(run)
    }

    /// Reads and checks all of one file. Damage that the reader passes over ends a run.
    pub fn from_reader(name: &str, mut reader: Reader) -> Result<Vec<Self>> {
        let trailer = if reader.framing() == Framing::TfRecord { TRAILER } else { 0 };
        let (mut runs, mut block) = (Vec::<Self>::new(), Block::default());
        loop {
            let found = reader.fill(&mut block, Size::SMALL);
            if let Some(format) = reader.compression() {
                return Err(Error::Compressed(name.into(), format));
            }
            if !found? {
                return Ok(runs);
            }
            block.report(reader.on_damage())?;
            // A block's records lie one after another in its buffer, with their framing.
            let mut start = 0;
            for (entry, data) in block.entries.iter().zip(block.records()) {
                let end = entry.start + data.len() + trailer;
                if runs.last().and_then(|run| run.offsets.last()) != Some(&entry.offset) {
                    let (first, offsets) = (entry.record, vec![entry.offset]);
                    runs.push(Self { first, offsets, checksums: Vec::new() });
                }
                if let Some(run) = runs.last_mut() {
                    run.push(entry.offset + (end - start) as u64, checksum(data))?;
                }
                start = end;
            }
        }
    }

    fn push(&mut self, end: u64, checksum: [u8; 4]) -> Result<()> {
        self.offsets.try_reserve(1)?;
        self.checksums.try_reserve(1)?;
        self.offsets.push(end);
        self.checksums.push(checksum);
        Ok(())
    }
}
