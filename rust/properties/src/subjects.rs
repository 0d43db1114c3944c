//! The message types that inputs are read as.

use std::borrow::Cow;
use std::sync::LazyLock;

use tfproto_core::{Chunk, Message, MessageType, Schema};

use crate::choices::{Choices, noise, split};
use crate::generate;

const PROTOS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/protos");

pub const NAMES: [&str; 16] = [
    "old.Tree",
    "new.Node",
    "new.Known",
    "new.Scalars",
    "new.Lists",
    "old.Bag",
    "google.protobuf.Any",
    "google.protobuf.Value",
    "tensorflow.NodeDef",
    "tensorflow.GraphDef",
    "tensorflow.KernelList",
    "tensorflow.SavedModel",
    "tensorflow.RunMetadata",
    "tensorflow.ConfigProto",
    "tensorflow.GraphDebugInfo",
    "tensorflow.data.model.ModelProto",
];

pub static BUNDLED: LazyLock<&Schema> = LazyLock::new(|| {
    Schema::trusted(include_bytes!("../../../python/tfproto/messages/descriptors.binpb")).unwrap()
});

pub static SCHEMA: LazyLock<&Schema> = LazyLock::new(|| {
    let names = ["old.proto".into(), "new.proto".into()];
    BUNDLED.extend_with_sources(&names, &[PROTOS.into()]).unwrap()
});

pub fn subject(index: usize) -> &'static MessageType {
    SCHEMA.message(NAMES[index % NAMES.len()]).unwrap()
}

/// The input that has a target read `data` as the type `name`.
pub fn input(name: &str, data: &[u8]) -> Vec<u8> {
    [&[NAMES.iter().position(|known| *known == name).unwrap() as u8], data].concat()
}

/// The type and the binary message that an input stands for.
pub(crate) fn encoded(input: &[u8]) -> (&'static MessageType, Cow<'_, [u8]>) {
    let (index, is_generated, rest) = split(input);
    let ty = subject(index);
    (ty, if is_generated { generate::message(ty, &mut Choices(rest)).into() } else { rest.into() })
}

pub(crate) fn parse<'a>(ty: &'static MessageType, bytes: &'a [u8]) -> Option<Message<'a>> {
    Message::parse(ty, Chunk::borrowed(bytes)).ok()
}

/// Inputs that hold what `print` makes of generated messages, and of the small ones in `files`.
pub(crate) fn seeds(
    files: &[Vec<u8>],
    print: impl Fn(&Message) -> Option<Vec<u8>>,
) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let types: Vec<_> = (0..NAMES.len()).map(subject).collect();
    let mut add = |message: &Message| {
        seeds.extend(print(message).map(|data| input(message.ty().full_name, &data)));
    };
    for (seed, ty) in (0..400).zip(types.iter().cycle()) {
        let bytes = generate::message(ty, &mut Choices(&noise(seed, 100)));
        parse(ty, &bytes).iter().for_each(&mut add);
    }
    for (file, ty) in files.iter().flat_map(|file| types.iter().map(move |ty| (file, ty))) {
        let is_known = |message: &Message| message.first_unknown_field().unwrap().is_none();
        let Some(root) = parse(ty, file).filter(is_known) else { continue };
        for part in &types {
            let found = root.find_all(part).unwrap();
            let small = found.iter().filter(|message| message.size() < 2000);
            small.step_by(1 + found.len() / 8).for_each(&mut add);
        }
    }
    seeds
}
