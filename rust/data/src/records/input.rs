//! Local files and the host's streams, behind one reader.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use tfproto_core::interrupt;

use crate::{Error, Result};

/// Bytes that the host reads. A read may be short, and gives zero only at the end.
pub trait Stream: Send + Sync {
    /// Reads from `offset`, or else from wherever the stream is.
    fn read(&self, buffer: &mut [u8], offset: Option<u64>) -> io::Result<usize>;

    fn size(&self) -> io::Result<u64>;

    /// A stream that has begun to fetch `ranges`, if fetching them together is faster.
    fn expecting(&self, _ranges: &[Range<u64>]) -> io::Result<Option<Arc<dyn Stream>>> {
        Ok(None)
    }
}

#[derive(Clone)]
pub struct Input {
    pub name: Arc<str>,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    File(PathBuf),
    Stream(Arc<dyn Stream>),
}

pub(super) struct Opened {
    pub name: Arc<str>,
    handle: Handle,
    pub bytes_read: u64,
}

enum Handle {
    /// The position is kept here, because a forked child shares the system's with its parent.
    File(File, u64),
    Stream(Arc<dyn Stream>, Option<u64>),
}

impl Input {
    /// A regular file. The host reads pipes and devices, as streams.
    pub fn file(name: Arc<str>, path: PathBuf) -> Self {
        Self { name, origin: Origin::File(path) }
    }

    pub fn stream(name: Arc<str>, stream: Arc<dyn Stream>) -> Self {
        Self { name, origin: Origin::Stream(stream) }
    }

    pub(super) fn calls_host(&self) -> bool {
        matches!(self.origin, Origin::Stream(_))
    }

    /// The same input, made ready to be read at `ranges`.
    pub(super) fn expecting(&self, ranges: &[Range<u64>]) -> Result<Self> {
        let Origin::Stream(stream) = &self.origin else { return Ok(self.clone()) };
        let ready = stream.expecting(ranges).map_err(|error| self.failed(error))?;
        Ok(Self::stream(self.name.clone(), ready.unwrap_or_else(|| stream.clone())))
    }

    pub(super) fn open(&self) -> Result<Opened> {
        let handle = match &self.origin {
            Origin::File(path) => Handle::File(File::open(path).map_err(|e| self.failed(e))?, 0),
            Origin::Stream(stream) => Handle::Stream(stream.clone(), None),
        };
        Ok(Opened { name: self.name.clone(), handle, bytes_read: 0 })
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::Io(self.name.clone(), error)
    }
}

impl Opened {
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            interrupt::poll()?;
            let read = match &mut self.handle {
                Handle::File(file, at) => {
                    read_at(file, buffer, *at).inspect(|count| *at += *count as u64)
                }
                Handle::Stream(stream, offset) => stream.read(buffer, *offset).inspect(|count| {
                    *offset = offset.map(|at| at + *count as u64);
                }),
            };
            match read {
                Ok(count) => {
                    self.bytes_read += count as u64;
                    return Ok(count);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::Io(self.name.clone(), error)),
            }
        }
    }

    /// Fills `buffer` from `offset` on, unless the file ends first.
    pub fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        match &mut self.handle {
            Handle::File(_, position) => *position = offset,
            Handle::Stream(_, position) => *position = Some(offset),
        }
        let mut filled = 0;
        while filled < buffer.len() {
            match self.read(&mut buffer[filled..])? {
                0 => break,
                count => filled += count,
            }
        }
        Ok(filled)
    }

    pub fn size(&self) -> Result<u64> {
        let size = match &self.handle {
            Handle::File(file, _) => file.metadata().map(|about| about.len()),
            Handle::Stream(stream, _) => stream.size(),
        };
        size.map_err(|error| Error::Io(self.name.clone(), error))
    }
}

fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
}
