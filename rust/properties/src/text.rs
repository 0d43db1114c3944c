//! The text format: every message prints, and reads back with its value.

use tfproto_core::Message;
use tfproto_text::text::{Unknown, parse, print};

use crate::reference::Form;
use crate::{printed, subjects};

pub fn check(input: &[u8]) -> bool {
    printed::check(input, &parse, check_printing)
}

pub fn seeds(files: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let mut seeds = subjects::seeds(files, |message| print(message, Unknown::Comments).ok());
    let spellings = r#"id: 0x1f; note: 'a\x41\u00e9\U0001f600' "\101", steps: [-1, 017]
        retired < a: [1, {b: "c"}] [d.e]: -inf > ratio: 1.5e-3f Line { Mark { flags: [t, False] } }
        [old.stops]: [] children [{key: 1}, <value {}>] # comment"#;
    seeds.push(subjects::input("old.Tree", spellings.as_bytes()));
    seeds
}

pub(crate) fn check_printing(message: &Message) {
    let text = print(message, Unknown::Comments).unwrap();
    printed::check_round_trip(message, &text, &parse, Form::Text);
    assert!(print(message, Unknown::Fields).unwrap().len() <= text.len());
    let is_known = message.first_unknown_field().unwrap().is_none();
    assert_eq!(print(message, Unknown::Refuse).is_ok(), is_known);
}
