//! Record files: every way of reading agrees, and damage never changes a record or goes unseen.
//!
//! An input's first byte picks the framing, and for a generated file the compression.

use std::io;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tfproto_data::Error;
use tfproto_data::records::{
    Block, Blocks, Compression, Framing, Index, Input, Part, Reader, Selection, Size, Stream,
    Writer,
};

use crate::choices::{Choices, noise, split};

/// A few bytes of gzip can hold a thousand times as many.
const MAX_RECORD: usize = 1 << 20;

type Records = Vec<Vec<u8>>;

pub fn check(input: &[u8]) -> bool {
    let (mode, is_generated, rest) = split(input);
    let (framing, compression) = format(mode);
    if !is_generated {
        return read_every_way(rest, framing).1;
    }
    let mut choices = Choices(rest);
    let (place, flip) = (choices.number() as usize, choices.byte());
    let (records, mut file) = generate(framing, compression, &mut choices);
    assert_eq!(read_every_way(&file, framing), (records.clone(), true), "what is written is read");
    if file.is_empty() {
        return true;
    }
    let place = place % file.len();
    if flip % 2 == 0 {
        file.truncate(place)
    } else {
        file[place] ^= flip
    }
    let (found, is_clean) = read_every_way(&file, framing);
    // Delimited records have no checksums.
    if framing == Framing::TfRecord {
        // A flip in compressed data can repeat whole records, which only the file's end shows.
        let is_sound = match compression {
            Some(_) if !is_clean => found.iter().all(|record| records.contains(record)),
            _ => records.starts_with(&found),
        };
        assert!(is_sound, "damage changed a record");
        let is_whole = found == records || file.is_empty() || write(&found, framing, None) == file;
        assert!(is_whole || !is_clean, "records were lost with no error");
    }
    true
}

pub fn seeds(files: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let generated = (0..60).map(|mode| {
        let (framing, compression) = format(mode);
        let (_, file) = generate(framing, compression, &mut Choices(&noise(mode as u64, 60)));
        [&[mode as u8], &*file].concat()
    });
    let heads = files.iter().map(|file| [&[0], &file[..file.len().min(2000)]].concat());
    generated
        .chain(heads.filter(|seed| !read_every_way(&seed[1..], format(0).0).0.is_empty()))
        .collect()
}

fn format(mode: usize) -> (Framing, Option<Compression>) {
    let compression = [None, Some(Compression::Gzip), Some(Compression::Zlib)][mode / 2 % 3];
    ([Framing::TfRecord, Framing::Delimited][mode % 2], compression)
}

fn generate(
    framing: Framing,
    compression: Option<Compression>,
    choices: &mut Choices,
) -> (Records, Vec<u8>) {
    let mut records = Vec::new();
    for _ in 0..choices.below(8) {
        let unit: Vec<_> = (0..choices.below(40)).map(|_| choices.byte()).collect();
        records.push(unit.repeat(if choices.one_in(16) { choices.byte().into() } else { 1 }));
    }
    let file = write(&records, framing, compression);
    (records, file)
}

fn write(records: &Records, framing: Framing, compression: Option<Compression>) -> Vec<u8> {
    let mut writer = Writer::new(framing, compression);
    records.iter().for_each(|record| writer.push(record).unwrap());
    writer.finish().unwrap()
}

/// The records before the first fault, and whether there was none.
fn read_every_way(file: &[u8], framing: Framing) -> (Records, bool) {
    let open = |step| {
        let stream = Arc::new(Memory { bytes: file.into(), at: AtomicUsize::new(0), step });
        Input::Stream { name: "input".into(), stream }
    };
    let read = |step, index, count, size| {
        let part = Part { input: open(step), index, count: NonZeroU64::new(count).unwrap() };
        drain(Reader::new(vec![part], framing, MAX_RECORD), size)
    };
    let whole = read(usize::MAX, 0, 1, Size::SMALL);
    assert_eq!(read(1 + file.len() % 7, 0, 1, Size::records(2)), whole, "short reads");
    if whole.1 {
        let odd: Records = whole.0.iter().skip(1).step_by(2).cloned().collect();
        assert_eq!(read(usize::MAX, 1, 2, Size::SMALL), (odd, true), "a part of the file");
    }
    let input = open(5);
    if let Ok(offsets) = Index::scan(&input, framing) {
        let index = Arc::new(Index::new(vec![(input, offsets)], framing).unwrap());
        let all = (0..index.len()).collect();
        assert_eq!(drain(Selection::new(index, all), Size::SMALL), whole, "random access");
    }
    whole
}

fn drain(mut blocks: impl Blocks, size: Size) -> (Records, bool) {
    let (mut block, mut records) = (Block::default(), Vec::new());
    loop {
        match blocks.fill(&mut block, size) {
            Ok(true) => records.extend(block.records().map(Vec::from)),
            Ok(false) => return (records, true),
            Err(Error::Record(error)) => {
                assert!(error.place.record >= records.len() as u64);
                return (records, false);
            }
            Err(error) => panic!("{error:?}"),
        }
    }
}

/// A stream that gives at most `step` bytes at a time.
struct Memory {
    bytes: Vec<u8>,
    at: AtomicUsize,
    step: usize,
}

impl Stream for Memory {
    fn read(&self, buffer: &mut [u8], offset: Option<u64>) -> io::Result<usize> {
        let at = offset.map_or(self.at.load(Relaxed), |at| at as usize).min(self.bytes.len());
        let len = buffer.len().min(self.step).min(self.bytes.len() - at);
        buffer[..len].copy_from_slice(&self.bytes[at..at + len]);
        self.at.store(at + len, Relaxed);
        Ok(len)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.bytes.len() as u64)
    }
}
