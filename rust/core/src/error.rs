//! Every way in which the core can fail.

use std::collections::TryReserveError;
use std::fmt;

use crate::{MAX_DEPTH, MAX_SIZE};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// Binary input that is not a valid message.
    Decode(Box<DecodeError>),
    /// A message that would have more than [`MAX_DEPTH`] levels.
    TooDeep,
    /// A message that would take more than [`MAX_SIZE`] bytes.
    TooLarge,
    /// Descriptors that make no usable schema.
    Schema(String),
    /// The same, where the cause is an import that none of the folders holds.
    MissingImport(String),
    /// The [`crate::interrupt`] hook asked to stop.
    Interrupted,
    /// The system refused memory for values that are far larger than their input.
    OutOfMemory,
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decode(error) => error.fmt(f),
            Self::TooDeep => Fault::TooDeep.fmt(f),
            Self::TooLarge => Fault::TooLarge.fmt(f),
            Self::Schema(reason) | Self::MissingImport(reason) => f.write_str(reason),
            Self::Interrupted => f.write_str("interrupted"),
            Self::OutOfMemory => f.write_str("out of memory"),
        }
    }
}

impl std::error::Error for Error {}

/// What is wrong with binary input, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DecodeError {
    pub fault: Fault,
    /// The full name of the type that the input was read as.
    pub type_name: &'static str,
    /// Where the bad field starts, from the start of the message.
    pub offset: usize,
    /// The bad field, such as `node[3].attr["T"]`. Empty for a bad key at the top level.
    pub path: String,
    /// Which item of a batch this is.
    pub index: Option<usize>,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(index) = self.index {
            write!(f, "item {index}: ")?;
        }
        write!(f, "not a valid {}: {} (at byte {}", self.type_name, self.fault, self.offset)?;
        if !self.path.is_empty() {
            write!(f, ", in {}", self.path)?;
        }
        f.write_str(")")
    }
}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        Self::Decode(Box::new(error))
    }
}

/// A breach of the wire format or of a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Truncated,
    StreamEnded,
    BadVarint,
    BadKey,
    BadLength,
    BadPacked,
    BadUtf8,
    UnmatchedGroup,
    TooDeep,
    TooLarge,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Truncated => "a field runs past the end of its message",
            Self::StreamEnded => "the stream ends inside the message",
            Self::BadVarint => "a varint has more than 64 bits",
            Self::BadKey => "a key has an invalid field number or wire type",
            Self::BadLength => "a length takes more than 5 bytes",
            Self::BadPacked => "a packed field does not hold a whole number of valid values",
            Self::BadUtf8 => "a string is not valid UTF-8",
            Self::UnmatchedGroup => "a group's start and end do not match",
            Self::TooDeep => return write!(f, "nesting is deeper than {MAX_DEPTH} levels"),
            Self::TooLarge => {
                return write!(f, "the message is over the limit of 2 GiB ({MAX_SIZE} bytes)");
            }
        })
    }
}
