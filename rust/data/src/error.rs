//! Every way in which reading or writing data can fail.

use std::sync::Arc;
use std::{fmt, io};

use tfproto_core::DecodeError;

use crate::records::Compression;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    Core(tfproto_core::Error),
    /// The system or a stream failed on the named file. Nothing is lost, so reading can go on.
    Io(Arc<str>, io::Error),
    /// A function of the host's failed.
    Host(io::Error),
    /// The named file is compressed, where random access is needed.
    Compressed(Arc<str>, Compression),
    /// A float that would have to be rounded.
    Inexact(String),
    Record(Box<RecordError>),
    /// A request that cannot be met, such as a batch past a limit.
    Value(String),
    /// A column of a type that no feature can hold.
    Type(String),
    OutOfMemory,
}

/// What is wrong with one record.
#[derive(Debug)]
pub struct RecordError {
    pub place: Place,
    pub cause: Cause,
    /// How many bytes lay between the record's start and the place where reading went on.
    pub skipped: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Place {
    /// The record's number in its file, or its index among buffers, from zero.
    pub record: u64,
    /// The file's name, and where the record's header starts in the uncompressed data.
    pub file: Option<(Arc<str>, u64)>,
}

#[derive(Debug)]
pub enum Cause {
    /// The file ends too early.
    Truncated(String),
    /// The framing or the compression is damaged.
    Corrupt(String),
    /// The same, at the very start of a file. Its first bytes may show that it is of another format.
    BadStart(String, Vec<u8>),
    /// The record is not the one that was indexed.
    Changed,
    /// The record is whole, but is not a valid message.
    Decode(Box<DecodeError>),
    /// The named feature does not fit the spec.
    Feature(String, String),
    /// The message is valid, but has no form as columns.
    Unfit(String),
    /// The records as a whole are of another type. That is no damage, and is never passed over.
    OtherType(String),
}

impl Place {
    pub fn error(self, cause: Cause) -> Error {
        Error::Record(Box::new(RecordError { place: self, cause, skipped: None }))
    }

    /// Ties an error of the core to this record.
    pub fn blame(self, error: tfproto_core::Error) -> Error {
        match error {
            tfproto_core::Error::Decode(error) => self.error(Cause::Decode(error)),
            other => other.into(),
        }
    }
}

/// A name from a file, quoted, escaped and cut short for a message.
pub(crate) fn quote(name: &str) -> String {
    match name.char_indices().nth(200) {
        Some((end, _)) => format!("{:?}...", &name[..end]),
        None => format!("{name:?}"),
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some((name, offset)) => write!(f, "{name:?}, record {} at byte {offset}", self.record),
            None => write!(f, "item {}", self.record),
        }
    }
}

impl fmt::Display for RecordError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.place)?;
        match &self.cause {
            Cause::Truncated(reason)
            | Cause::Corrupt(reason)
            | Cause::Unfit(reason)
            | Cause::OtherType(reason) => f.write_str(reason),
            Cause::BadStart(reason, _) => {
                write!(
                    f,
                    "{reason} (this is the first record, so the file may be of another format)"
                )
            }
            Cause::Changed => f.write_str("the file has changed since it was indexed"),
            Cause::Decode(error) => error.fmt(f),
            Cause::Feature(name, reason) => write!(f, "feature {} {reason}", quote(name)),
        }?;
        match self.skipped {
            None | Some(0) => Ok(()),
            Some(1) => f.write_str("; 1 byte was skipped"),
            Some(bytes) => write!(f, "; {bytes} bytes were skipped"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(error) => error.fmt(f),
            Self::Io(name, error) => write!(f, "{name:?}: {error}"),
            Self::Record(error) => error.fmt(f),
            Self::Host(error) => error.fmt(f),
            Self::Compressed(name, format) => {
                let format = format.name();
                write!(f, "{name:?} is compressed with {format}, which allows no random access")
            }
            Self::Value(reason) | Self::Type(reason) | Self::Inexact(reason) => f.write_str(reason),
            Self::OutOfMemory => f.write_str("not enough memory for the batch"),
        }
    }
}

impl std::error::Error for Error {}

impl From<tfproto_core::Error> for Error {
    fn from(error: tfproto_core::Error) -> Self {
        Self::Core(error)
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::Value(error.to_string())
    }
}
