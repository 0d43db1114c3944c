//! The text format, as in `.pbtxt` files.

mod lex;
mod parse;
mod print;

pub use parse::{Leniency, parse, parse_with};
pub use print::{Unknown, print};

/// Whether `url` can stand in brackets as the type of an `Any`.
fn is_type_url(url: &str) -> bool {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    !url.starts_with('/')
        && url.bytes().all(|byte| lex::URL[usize::from(byte)])
        && url.split('%').skip(1).all(is_escape)
}
