//! ProtoJSON: a message prints unless JSON has no form for it, and reads back with its value.

use tfproto_core::Message;
use tfproto_text::Error;
use tfproto_text::json::{Style, parse, print};

use crate::reference::Form;
use crate::{printed, subjects};

const STYLE: Style = Style { indent: None, refuses_unknown: false, proto_names: false };

pub fn check(input: &[u8]) -> bool {
    let is_strict = printed::check(input, &|ty, json| parse(ty, json, false), check_printing);
    is_strict || printed::check(input, &|ty, json| parse(ty, json, true), check_printing)
}

pub fn seeds(files: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let mut seeds = subjects::seeds(files, |message| print(message, STYLE).ok());
    let spellings = r#"{"time": "1999-12-31T23:59:59.5+01:30", "span": "-1.25s", "count": 1e3,
        "any": {"value": "aB,c", "@type": "x/google.protobuf.FieldMask"}, "ratio": "-Infinity",
        "values": [null, true, "\ud83d\ude00\/", -0.5E+2], "other": [{}], "object": null}"#;
    seeds.push(subjects::input("new.Known", spellings.as_bytes()));
    seeds
}

pub(crate) fn check_printing(message: &Message) {
    let indent = message.size().is_multiple_of(2).then_some(1);
    match print(message, Style { indent, ..STYLE }).map_err(|error| *error) {
        Ok(json) => printed::check_round_trip(
            message,
            &json,
            &|ty, json| parse(ty, json, false),
            Form::Json,
        ),
        Err(Error::Unprintable(_) | Error::UnknownField(_)) => {}
        Err(error) => panic!("{error}"),
    }
}
