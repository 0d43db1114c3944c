//! Every way in which parsing or printing can fail.

use std::fmt;

use tfproto_core::Message;

pub type Result<T, E = Box<Error>> = std::result::Result<T, E>;

/// Text from the input is cut to this many characters when shown.
const SHOWN: usize = 120;

#[derive(Debug)]
pub enum Error {
    Syntax(SyntaxError),
    /// A value that the format cannot hold.
    Unprintable(String),
    /// The same, for a field that the schema lacks.
    UnknownField(String),
    Core(tfproto_core::Error),
}

/// What is wrong with text or JSON input, and where.
#[derive(Debug)]
pub struct SyntaxError {
    pub reason: String,
    /// The full name of the type that the input was read as.
    pub type_name: &'static str,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(SyntaxError { reason, type_name, line, column }) => {
                write!(f, "not a valid {type_name}: {reason} (at line {line}, column {column})")
            }
            Self::Unprintable(reason) | Self::UnknownField(reason) => f.write_str(reason),
            Self::Core(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<tfproto_core::Error> for Box<Error> {
    #[cold]
    fn from(error: tfproto_core::Error) -> Self {
        Box::new(Error::Core(error))
    }
}

#[cold]
pub(crate) fn unprintable<T>(reason: impl fmt::Display) -> Result<T> {
    Err(Box::new(Error::Unprintable(reason.to_string())))
}

/// Fails if printing `message` as `format` would lose an unknown field.
pub(crate) fn refuse_unknown(message: &Message, format: &str) -> Result<()> {
    let Some(path) = message.first_unknown_field()? else { return Ok(()) };
    Err(Box::new(Error::UnknownField(format!("{format} cannot hold the unknown field {path}"))))
}

/// Text from the input, quoted, shortened, and escaped so that it cannot act on a terminal.
pub(crate) struct Quoted<'t>(pub &'t str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(SHOWN) {
            Some((end, _)) => write!(f, "{:?}...", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}
