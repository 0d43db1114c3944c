//! What text and JSON have in common.

use tfproto_core::{Message, MessageType};
use tfproto_text::{Error, Result};

use crate::binary::check_value;
use crate::choices::split;
use crate::reference::Form;
use crate::subjects::{encoded, parse, subject};

type Parse = dyn Fn(&'static MessageType, &[u8]) -> Result<Message<'static>>;

/// Input is refused at a place within it, or gives a message that is valid and prints.
pub fn check(input: &[u8], read: &Parse, check_printing: fn(&Message)) -> bool {
    let (index, is_generated, text) = split(input);
    if is_generated {
        let (ty, bytes) = encoded(input);
        return parse(ty, &bytes).inspect(check_printing).is_some();
    }
    match read(subject(index), text).map_err(|error| *error) {
        Ok(message) => {
            check_value(&message);
            assert_eq!(message.first_unknown_field().unwrap(), None);
            check_printing(&message);
            true
        }
        Err(Error::Syntax(error)) => {
            let last = text.len() + 1;
            assert!((1..=last).contains(&error.line) && (1..=last).contains(&error.column));
            assert!(!error.reason.contains(char::is_control), "{:?}", error.reason);
            false
        }
        Err(error) => panic!("an error with no place: {error}"),
    }
}

pub fn check_round_trip(message: &Message, printed: &[u8], read: &Parse, form: Form) {
    let shown = str::from_utf8(printed).expect("output is UTF-8");
    let again = read(message.ty(), printed).unwrap_or_else(|error| panic!("{error} in {shown}"));
    assert_eq!(form.of(&again), form.of(message), "{shown}");
}
