//! Users' own schemas, from a descriptor set or from .proto files.
//!
//! Descriptors are gathered with their imports, cut down to what the engine reads, and validated.
//! What is left is the same however the schema was given, so it serves as the schema's identity.

mod imports;
mod normalize;
mod rules;

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use prost_reflect::DescriptorPool;
use prost_types::{FileDescriptorProto, FileDescriptorSet};
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::Schema;
use crate::wire::Codec;
use crate::{Error, Result};

/// The largest descriptor set or .proto file, in bytes.
const MAX_INPUT: usize = 64 << 20;

type Interned = HashMap<(usize, &'static [u8]), &'static Schema>;

/// By the address of the base, and the descriptor set.
static INTERNED: LazyLock<Mutex<Interned>> = LazyLock::new(Mutex::default);

impl Schema {
    /// The schema of a serialized `FileDescriptorSet`. Imports that the set lacks are taken from
    /// this schema, and so are the types of the files that both have in the same form.
    pub fn extend_with_set(&'static self, bytes: &[u8]) -> Result<&'static Self> {
        if let Some(known) = interned().get(&(self.address(), bytes)) {
            return Ok(known);
        }
        check_size("the descriptor set", bytes.len())?;
        // The cause comes last, after a path that may be too long to show.
        let set = FileDescriptorSet::decode(bytes).or_else(|error| {
            let (text, repeated) = (error.to_string(), "DescriptorProto.nested_type: ");
            refuse(format!("not a descriptor set: {}", text.replace(repeated, "")))
        })?;
        let mut given = HashMap::default();
        for mut file in set.file {
            file.source_code_info = None;
            // Joined sets repeat the files that they share.
            let name = file.name().to_owned();
            if given.get(&name).is_some_and(|other| *other != file) {
                return refuse(format!("the descriptor set has two different files named {name}"));
            }
            given.insert(name, file);
        }
        if given.is_empty() || given.contains_key("") {
            return refuse("not a descriptor set: it has no files, or one with no name".into());
        }
        let mut roots: Vec<_> = given.keys().cloned().collect();
        roots.sort();
        self.extend(&roots, |name| Ok(given.remove(name)))
    }

    /// The schema of some .proto files. They and their imports are looked for in the `include`
    /// folders, and then in this schema.
    pub fn extend_with_sources(
        &'static self,
        names: &[String],
        include: &[PathBuf],
    ) -> Result<&'static Self> {
        self.extend(names, |name| {
            // protox cannot parse the file that comes with a recent protoc, and has its own.
            if name == "google/protobuf/descriptor.proto" {
                return Ok(None);
            }
            let path = include.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
            path.map(|path| parse_source(name, path)).transpose()
        })
    }

    fn extend(
        &'static self,
        roots: &[String],
        mut find: impl FnMut(&str) -> Result<Option<FileDescriptorProto>>,
    ) -> Result<&'static Self> {
        let mut files = imports::gather(roots, &mut |name| {
            let standard = || GoogleFileResolver::new().open_file(name).ok().map(Into::into);
            Ok(find(name)?.or_else(|| self.file(name).cloned()).or_else(standard))
        })?;
        files.iter_mut().for_each(normalize::file);
        files.iter().try_for_each(rules::check_declarations)?;
        // This error's `Debug` form is the one that gives the file, line and column.
        let pool = DescriptorPool::from_file_descriptor_set(FileDescriptorSet { file: files })
            .or_else(|error| refuse(format!("{error:?}")))?;
        rules::check_references(&pool)?;

        let mut set = FileDescriptorSet { file: pool.file_descriptor_protos().cloned().collect() };
        for file in &mut set.file {
            normalize::file(file);
            file.source_code_info = None;
        }
        Ok(self.intern(set))
    }

    fn intern(&'static self, set: FileDescriptorSet) -> &'static Self {
        let (bytes, mut interned) = (set.encode_to_vec(), interned());
        if let Some(known) = interned.get(&(self.address(), &*bytes)) {
            return known;
        }
        let (mut own, mut shared, mut shared_names) = (Vec::new(), Vec::new(), HashSet::default());
        for file in set.file {
            let imports_are_shared =
                file.dependency.iter().all(|name| shared_names.contains(&**name));
            match self
                .file(file.name())
                .filter(|ours| imports_are_shared && normalize::matches(&file, ours))
            {
                Some(ours) => {
                    shared_names.insert(ours.name());
                    shared.push(ours);
                }
                None => own.push(file),
            }
        }
        let schema = Self::leak(bytes.leak(), own, Some(self), shared);
        interned.insert((self.address(), schema.descriptor_set), schema);
        schema
    }

    fn file(&self, name: &str) -> Option<&FileDescriptorProto> {
        self.files.iter().find(|file| file.name() == name)
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

fn interned() -> std::sync::MutexGuard<'static, Interned> {
    INTERNED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn parse_source(name: &str, path: PathBuf) -> Result<FileDescriptorProto> {
    let unreadable = |error| Error::Schema(escape(&format!("{}: {error}", path.display())));
    check_size(name, path.metadata().map_err(unreadable)?.len() as usize)?;
    let bytes = std::fs::read(&path).map_err(unreadable)?;
    let source = str::from_utf8(&bytes).or_else(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        refuse(format!("{name}:{line}: this line is not UTF-8; save the file in that encoding"))
    })?;
    match File::from_source(name, source.trim_start_matches('\u{feff}')) {
        Ok(file) => Ok(file.into()),
        Err(error) if error.to_string().ends_with("found 'edition'") => {
            rules::refuse_editions(name)
        }
        Err(error) if error.to_string().ends_with("end of file") => {
            refuse(format!("{name}: {error}"))
        }
        // protox words a bad import's path as if it were a bad group's name.
        Err(error) => refuse(format!("{error:?}").replace(
            "invalid group name",
            "an import's path cannot have '.', '..' or a leading '/', and a group's name starts \
             with a capital",
        )),
    }
}

fn check_size(name: &str, len: usize) -> Result<()> {
    if len > MAX_INPUT {
        return refuse(format!("{name} is over the limit of {} MiB", MAX_INPUT >> 20));
    }
    Ok(())
}

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::Schema(escape(&reason)))
}

/// Reasons quote the input, so they are shortened, and escaped so as not to act on a terminal.
fn escape(reason: &str) -> String {
    let is_kept = |c: char| matches!(c, '\'' | '"' | '\\');
    let escape = |c: char| if is_kept(c) { c.to_string() } else { c.escape_debug().to_string() };
    reason.chars().take(2000).map(escape).collect()
}
