//! The wire format: the check is right, and what it accepts can be read, edited and written.

use tfproto_core::{Error, MAX_DEPTH, Message, MessageType};

use crate::choices::Choices;
use crate::reference::{self, Form};
use crate::subjects::{self, encoded, parse};
use crate::{columns, edits, generate, json, shortcuts, text};

pub fn check(input: &[u8]) -> bool {
    let (ty, bytes) = encoded(input);
    // Read backwards, the input also decides what is done with its message.
    let reversed: Vec<_> = input.iter().rev().take(200).copied().collect();
    check_message(ty, &bytes, &mut Choices(&reversed))
}

pub fn seeds(files: &[Vec<u8>]) -> Vec<Vec<u8>> {
    subjects::seeds(files, |message| Some(message.to_bytes()))
}

pub(crate) fn check_message(ty: &'static MessageType, bytes: &[u8], choices: &mut Choices) -> bool {
    let expected = reference::depth(Some(ty), bytes).filter(|depth| *depth <= MAX_DEPTH);
    match tfproto_core::check(ty, bytes) {
        Ok(depth) => assert_eq!(Some(depth.into()), expected, "the check's depth"),
        Err(Error::Decode(error)) => {
            assert!(expected.is_none() && error.offset < bytes.len(), "{error}");
            return false;
        }
        Err(error) => panic!("{error}"),
    }
    let message = parse(ty, bytes).unwrap();
    assert_eq!(message.to_bytes(), bytes);
    check_value(&message);
    shortcuts::check(&message);
    text::check_printing(&message);
    json::check_printing(&message);

    let other = generate::message(ty, choices);
    if let Some(other) = parse(ty, &other) {
        assert_eq!(
            message.equals(&other).unwrap(),
            Form::Exact.of(&message) == Form::Exact.of(&other)
        );
        if reference::fits(&message, MAX_DEPTH) && reference::fits(&other, MAX_DEPTH) {
            edits::check(&message, &other, choices);
        }
        // Setting up the columns takes longer than all the rest.
        if choices.one_in(4) {
            columns::check(&[message, other]);
        }
    }
    true
}

/// However a message was made, it is written as valid bytes that hold its value.
pub(crate) fn check_value(message: &Message) {
    let (expected, bytes) = (Form::Exact.of(message), message.to_bytes());
    assert_eq!(message.size(), bytes.len());
    assert_eq!(message.to_deterministic_bytes().unwrap(), expected, "deterministic bytes");
    for bytes in [&bytes, &expected] {
        let again = parse(message.ty(), bytes).expect("what is written can be read");
        assert_eq!(Form::Exact.of(&again), expected, "a value survives its bytes");
        assert!(again.equals(message).unwrap() && message.equals(&again).unwrap());
    }
}
