//! Users' schemas: one that is accepted keeps its identity, and its types have every property.
//!
//! An input's first byte is even for a descriptor set, and odd for a .proto file.

use tfproto_core::{Error, Result, Schema};

use crate::choices::{Choices, noise, split};
use crate::subjects::BUNDLED;
use crate::{binary, generate};

const SOURCES: [&str; 4] = [
    include_str!("../protos/old.proto"),
    include_str!("../protos/new.proto"),
    "syntax = 'proto3'; package a.b; message M { optional M m = 1; map<int32, E> e = 2;
     oneof o { string s_t = 3 [json_name = 'x']; } enum E { option allow_alias = true; A = 0; B = 0; } }",
    "import public 'google/protobuf/descriptor.proto'; option java_package = 'p';
     extend google.protobuf.FieldOptions { optional M o = 5000; }
     message M { optional bytes b = 1 [default = '\\001', (o) = { b: 'c' }]; reserved 2 to max; }
     service S { rpc R(M) returns (stream M); }",
];

pub fn check(input: &[u8]) -> bool {
    let (mode, _, data) = split(input);
    let schema = match if mode % 2 == 0 { BUNDLED.extend_with_set(data) } else { compile(data) } {
        Ok(schema) => schema,
        Err(Error::Schema(reason) | Error::MissingImport(reason)) => {
            assert!(!reason.contains(char::is_control), "{reason:?}");
            return false;
        }
        Err(error) => panic!("{error}"),
    };
    // A second copy of the set has the same files, and is not found by its bytes.
    let again = BUNDLED.extend_with_set(&schema.descriptor_set.repeat(2));
    assert!(std::ptr::eq(schema, again.unwrap()), "a schema's own set gives that schema");

    let mut types: Vec<_> = schema.messages().filter(|ty| !ty.is_map_entry()).collect();
    types.sort_by_key(|ty| ty.full_name);
    for (seed, ty) in (input.len() as u64..).zip(types.into_iter().take(4)) {
        assert_eq!(ty.declared_fields().count(), ty.proto.field.len(), "{ty:?} has every field");
        let steering = noise(seed, 120);
        let mut choices = Choices(&steering);
        binary::check_message(ty, &generate::message(ty, &mut choices), &mut choices);
    }
    true
}

pub fn seeds(_: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let both = |source: &str| {
        let set = compile(source.as_bytes()).unwrap().descriptor_set;
        // The imports are bundled, and would crowd out the one file that matters.
        let (_, file) = tfproto_core::wire::WireRecords(set).last().unwrap();
        let mut own = vec![0];
        file.put(1, &mut own);
        [own, [&[1], source.as_bytes()].concat()]
    };
    SOURCES.into_iter().flat_map(both).collect()
}

fn compile(source: &[u8]) -> Result<&'static Schema> {
    let name = format!("tfproto-{}-{:?}", std::process::id(), std::thread::current().id());
    let folder = std::env::temp_dir().join(name);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("input.proto"), source).unwrap();
    let schema =
        BUNDLED.extend_with_sources(&["input.proto".into()], std::slice::from_ref(&folder));
    std::fs::remove_dir_all(folder).unwrap();
    schema
}
