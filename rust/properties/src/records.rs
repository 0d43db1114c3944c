//! Record files: every way of reading agrees, and damage never changes a record or goes unseen.
//! Passing over damage gives no record that was not written, and loses none that it left whole.
//!
//! An input's first byte picks the framing, and for a generated file the compression.

use std::io;
use std::num::NonZeroU64;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use tfproto_data::Error;
use tfproto_data::records::{
    Block, Blocks, Compression, Framing, Index, Input, OnDamage, Options, Part, Parts, Reader, Run,
    Selection, Size, Start, Stream, Writer, sniff,
};

use crate::choices::{Choices, noise, split};

/// A few bytes of gzip can hold a thousand times as many.
const MAX_RECORD: usize = 1 << 20;

type Records = Vec<Vec<u8>>;

pub fn check(input: &[u8]) -> bool {
    let (mode, is_generated, rest) = split(input);
    let (framing, compression) = format(mode);
    if !is_generated {
        let (found, is_clean) = read_every_way(rest, framing);
        if framing == Framing::TfRecord {
            let (saved, spans) = salvage(rest);
            assert!(saved.starts_with(&found) && is_clean == spans.is_empty(), "salvage only adds");
        }
        return is_clean;
    }
    let mut choices = Choices(rest);
    let (place, flip) = (choices.number() as usize, choices.byte());
    let restarts = choices.one_in(2);
    let (records, mut file) = generate(framing, compression, &mut choices);
    assert_eq!(read_every_way(&file, framing), (records.clone(), true), "what is written is read");
    if file.is_empty() {
        return true;
    }
    let place = place % file.len();
    let whole = file.clone();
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
        let is_cut = file.len() < whole.len();
        if is_cut && restarts {
            file.extend(&whole);
        }
        check_salvage(&records, &file, compression, place, is_cut, is_cut && restarts);
    }
    true
}

/// `file` held `records` until it was cut at `place`, or had the byte there changed. If it
/// `restarts`, all the records follow the cut again.
fn check_salvage(
    records: &Records,
    file: &[u8],
    compression: Option<Compression>,
    place: usize,
    is_cut: bool,
    restarts: bool,
) {
    let framed = |record: &Vec<u8>| write(&vec![record.clone()], Framing::TfRecord, None);
    let (saved, spans) = salvage(file);
    // Nothing tells records in the data of a cut record from those of a writer that restarted.
    let is_nested = |record| {
        let framed = framed(record);
        records.iter().any(|outer| outer.windows(framed.len()).any(|bytes| bytes == framed))
    };
    let may_unpack = is_cut || compression.is_some();
    // The header of an 8-byte record and any other header are, byte for byte, a record that holds
    // the other's length. Only what follows tells, and damaged compression can make that anything.
    let has_eight = records.iter().any(|record| record.len() == 8);
    let is_header = |record: &Vec<u8>| {
        has_eight && records.iter().any(|other| *record == (other.len() as u64).to_le_bytes())
    };
    let was_written =
        |record| records.contains(record) || may_unpack && (is_nested(record) || is_header(record));
    assert!(
        saved.iter().all(was_written),
        "a record that was not written: {saved:?} of {records:?}"
    );
    if compression.is_some() {
        return;
    }
    let size = saved.iter().map(|record| framed(record).len() as u64).sum::<u64>();
    let is_plain = sniff(&open(file, 99), 0).unwrap().0.is_none();
    if !is_plain
        || restarts && has_eight
        || is_cut && records.iter().any(|outer| holds_header(outer))
    {
        return;
    }
    assert_eq!(size + spans.iter().sum::<u64>(), file.len() as u64, "every byte is accounted for");
    let mut end = 0;
    let hit = records.iter().take_while(|record| (end += framed(record).len(), end <= place).1);
    let (before, rest) = records.split_at(hit.count());
    let after = if restarts {
        &records[..]
    } else if is_cut {
        &[]
    } else {
        &rest[1..]
    };
    // The first bytes of the restart may happen to be those that the cut record lacks.
    if !(restarts && saved.get(before.len()) == rest.first()) {
        assert_eq!(saved, [before, after].concat(), "every record that is whole");
    }
}

fn holds_header(bytes: &[u8]) -> bool {
    let start = sniff(&open(&[&[1; 12], bytes].concat(), 99), usize::MAX);
    start.unwrap().1 == Start::Records
}

/// The records that passing over damage gives, and the size of each span that it skipped.
fn salvage(file: &[u8]) -> (Records, Vec<u64>) {
    let read = |step, size| {
        let spans = Arc::new(Mutex::new(Vec::new()));
        let noted = spans.clone();
        let report: OnDamage = Arc::new(move |error| {
            noted.lock().unwrap().push(error.skipped.unwrap());
            Ok(())
        });
        let (records, is_clean) =
            drain(reader(open(file, step), 0, 1, Framing::TfRecord, Some(report)), size);
        assert!(is_clean, "damage was raised");
        (records, spans.lock().unwrap().clone())
    };
    let (whole, short) =
        (read(usize::MAX, Size::SMALL), read(1 + file.len() % 7, Size::records(2)));
    if sniff(&open(file, 99), 0).unwrap().0.is_none() {
        assert_eq!(whole, short, "short reads");
    }
    whole
}

fn open(file: &[u8], step: usize) -> Input {
    let stream = Memory { bytes: file.into(), at: AtomicUsize::new(0), step };
    Input::stream("input".into(), Arc::new(stream))
}

fn reader(
    input: Input,
    index: u64,
    count: u64,
    framing: Framing,
    on_damage: Option<OnDamage>,
) -> Reader {
    let part = Part { input, index, count: NonZeroU64::new(count).unwrap() };
    let options = Options { framing, max_size: MAX_RECORD, on_damage };
    Reader::new(Parts::Listed(vec![part].into_iter()), options)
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
        let mut record = unit.repeat(if choices.one_in(16) { choices.byte().into() } else { 1 });
        if choices.one_in(8) {
            let nested = write(&vec![vec![choices.byte(); 41]; 2], Framing::TfRecord, None);
            let at = choices.below(record.len() + 1);
            record.splice(at..at, nested);
        }
        records.push(record);
    }
    let file = write(&records, framing, compression);
    (records, file)
}

fn write(records: &Records, framing: Framing, compression: Option<Compression>) -> Vec<u8> {
    let mut writer = Writer::new(framing, compression).unwrap();
    records.iter().for_each(|record| writer.push(record).unwrap());
    writer.finish().unwrap()
}

/// The records before the first fault, and whether there was none.
fn read_every_way(file: &[u8], framing: Framing) -> (Records, bool) {
    let from_start = |step, index, count| reader(open(file, step), index, count, framing, None);
    let read = |step, index, count, size| drain(from_start(step, index, count), size);
    let whole = read(usize::MAX, 0, 1, Size::SMALL);
    assert_eq!(read(1 + file.len() % 7, 0, 1, Size::records(2)), whole, "short reads");
    if whole.1 {
        let odd: Records = whole.0.iter().skip(1).step_by(2).cloned().collect();
        assert_eq!(read(usize::MAX, 1, 2, Size::SMALL), (odd, true), "a part of the file");
    }
    let input = open(file, 5);
    let by_headers =
        (framing == Framing::TfRecord).then(|| Run::from_headers(&input).map(|r| vec![r]));
    for runs in by_headers.into_iter().chain([Run::from_reader("", from_start(5, 0, 1))]).flatten()
    {
        let runs = runs.into_iter().map(|run| (input.clone(), run)).collect();
        let index = Arc::new(Index::new(runs, framing).unwrap());
        let all = (0..index.len()).collect();
        assert_eq!(drain(Selection::new(index, all, None), Size::SMALL), whole, "random access");
    }
    whole
}

fn drain(mut blocks: impl Blocks, size: Size) -> (Records, bool) {
    let (mut block, mut records) = (Block::default(), Vec::new());
    loop {
        match (&mut blocks as &mut dyn Blocks).fill_and_report(&mut block, size) {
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
