//! Inputs that once broke a property, or that lie just beside one.

use tfproto_core::wire::Payload;
use tfproto_properties::subjects::input;
use tfproto_properties::{GENERATED, binary, json, records, schemas};

fn delimited(number: u32, body: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    Payload::Delimited(body).put(number, &mut out);
    out
}

#[test]
fn a_field_mask_keeps_its_empty_paths_in_json() {
    for paths in [&b"\x0a\x01a\x0a\x00"[..], b"\x0a\x00", b"\x0a\x00\x0a\x00"] {
        assert!(binary::check(&input("new.Known", &delimited(4, paths))));
    }
    assert!(json::check(&input("new.Known", br#"{"mask": "a,"}"#)));
}

#[test]
fn a_map_entry_on_the_last_level_may_lack_its_message() {
    let entry = [delimited(3, b"\x0a\x01a"), b"\x78\x01".into()].concat();
    let nested = |levels| (0..levels).fold(entry.clone(), |inner, _| delimited(1, &inner));
    assert!(binary::check(&input("new.Node", &nested(99))));
    assert!(!binary::check(&input("new.Node", &nested(100))));
}

#[test]
fn an_unknown_syntax_is_refused() {
    let set = |syntax: &[u8]| {
        let file = [delimited(1, b"a.proto"), delimited(12, syntax)].concat();
        [vec![0], delimited(1, &file)].concat()
    };
    assert!(schemas::check(&set(b"proto3")));
    assert!(!schemas::check(&set(b"proto4")));
}

#[test]
fn a_plain_delimited_file_is_not_taken_for_gzip() {
    // The framing, three choices of damage, and one record of 31 bytes that starts 8b 08.
    assert!(records::check(&[GENERATED | 1, 0, 0, 0, 1, 31, 0x8b, 0x08]));
}

#[test]
fn an_extension_cannot_share_its_full_name_with_a_field() {
    let source = "message M { optional int32 a = 1; extensions 2 to 3; }
                  extend M { optional int32 a = 2; }";
    assert!(!schemas::check(format!("\x01{source}").as_bytes()));
    assert!(schemas::check(format!("\x01package p; {source}").as_bytes()));
}

#[test]
fn a_lone_header_of_eight_bytes_makes_a_record_with_the_next_header() {
    let input =
        b"\xbe\xbe\xd1\xbe\x0a\xbe\x00\x87\xf7?\x02\xff\xd0\xfa\xf4X\xff\xff\xff\xff\xff\x07\
                  \xff\xff\xff\xff\x02\x87\xf7?\x02\xff\xd0\xfe\xf4X\xff\xff\xff\xff\xff\xee";
    assert!(records::check(input));
}
