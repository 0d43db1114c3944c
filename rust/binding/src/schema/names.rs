//! How protobuf's names are spelled in Python.

use foldhash::HashSet;
use tfproto_core::Schema;

use super::is_bundled;

/// Python's keywords, then the attributes of every message, builder and lens.
const RESERVED: &str = "\
    False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while \
    with yield \
    Builder DESCRIPTOR clear_field compact default_instance discard_unknown_fields find_all \
    find_initialization_errors from_dict from_json from_pb2 from_text get_field \
    get_field_by_number has_field is_initialized list_fields merge new_builder \
    parse_delimited_from parse_from parse_many replace serialized_size to_builder to_bytes to_dict \
    to_json to_pb2 to_text transform unknown_fields update which_oneof with_field \
    with_unknown_fields write_delimited_to write_to \
    build clear merge_from set_field set_unknown_fields \
    append each extend modify set";

/// The keyword of constructors, and the key in dicts. A field of this name takes an underscore.
pub const UNKNOWN_FIELDS: &str = "unknown_fields";

/// The names that are taken in one class.
#[derive(Clone)]
pub struct Namespace(HashSet<String>);

impl Namespace {
    pub fn new() -> Self {
        Self(RESERVED.split(' ').map(String::from).collect())
    }

    pub fn is_free(&self, name: &str) -> bool {
        let is_special = name.starts_with("__") && name.ends_with("__") && !name.ends_with("___");
        !is_special && !self.0.contains(name)
    }

    /// Takes `name`, with as many trailing underscores as it needs to be free.
    pub fn claim(&mut self, name: impl Into<String>) -> String {
        let mut name = name.into();
        while !self.is_free(&name) {
            name.push('_');
        }
        self.0.insert(name.clone());
        name
    }
}

/// The `__module__` and `__qualname__` of a message or enum class.
pub fn module_and_qualname(
    schema: &Schema,
    package: &str,
    full_name: &'static str,
) -> (String, &'static str) {
    let qualname = full_name.get(package.len()..).unwrap_or(full_name).trim_start_matches('.');
    let module = match package.strip_prefix("tensorflow") {
        _ if !is_bundled(schema) => if package.is_empty() { "tfproto" } else { package }.to_owned(),
        Some(rest) if rest.is_empty() || rest.starts_with('.') => format!("tfproto.messages{rest}"),
        _ => format!("tfproto.messages.{package}"),
    };
    (module, qualname)
}
