//! Files and the host's streams, behind one reader.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use tfproto_core::interrupt;

use crate::{Error, Result};

/// An open stream of the host's. A read may be short, and gives zero only at the end.
pub trait Stream: Send + Sync {
    /// Reads from `offset`, or else from wherever the stream is.
    fn read(&self, buffer: &mut [u8], offset: Option<u64>) -> io::Result<usize>;
    fn size(&self) -> io::Result<u64>;
}

#[derive(Clone)]
pub enum Input {
    Path(PathBuf),
    Stream { name: Arc<str>, stream: Arc<dyn Stream> },
}

pub(super) struct Opened {
    pub name: Arc<str>,
    handle: Handle,
    pub bytes_read: u64,
}

enum Handle {
    File(File),
    Stream(Arc<dyn Stream>, Option<u64>),
}

impl Input {
    /// A stream calls the host, and a pipe may wait until the host's thread gets a signal.
    pub(super) fn needs_host(&self) -> bool {
        !matches!(self, Self::Path(path) if path.is_file())
    }

    pub(super) fn open(&self) -> Result<Opened> {
        let (name, handle) = match self {
            Self::Path(path) => {
                let name: Arc<str> = path.to_string_lossy().into();
                let file = File::open(path).map_err(|error| Error::Io(name.clone(), error))?;
                (name, Handle::File(file))
            }
            Self::Stream { name, stream } => (name.clone(), Handle::Stream(stream.clone(), None)),
        };
        Ok(Opened { name, handle, bytes_read: 0 })
    }
}

impl Opened {
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            interrupt::poll()?;
            let read = match &mut self.handle {
                Handle::File(file) => file.read(buffer),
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
                Err(error) => return Err(self.failed(error)),
            }
        }
    }

    /// Fills `buffer`, unless the file ends first.
    pub fn read_fully(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.read(&mut buffer[filled..])? {
                0 => break,
                count => filled += count,
            }
        }
        Ok(filled)
    }

    pub fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        match &mut self.handle {
            Handle::File(file) => {
                file.seek(SeekFrom::Start(offset)).map_err(|error| self.failed(error))?;
            }
            Handle::Stream(_, position) => *position = Some(offset),
        }
        self.read_fully(buffer)
    }

    pub fn size(&mut self) -> Result<u64> {
        let size = match &mut self.handle {
            Handle::File(file) => file.seek(SeekFrom::End(0)),
            Handle::Stream(stream, _) => stream.size(),
        };
        size.map_err(|error| self.failed(error))
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::Io(self.name.clone(), error)
    }
}
