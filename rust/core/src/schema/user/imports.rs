//! Gathers files with all that they import.

use std::collections::BTreeSet;

use foldhash::HashMap;
use prost_types::FileDescriptorProto;

use super::{escape, refuse};
use crate::{Error, Result};

/// The longest chain of imports.
const MAX_HEIGHT: usize = 200;
/// The most imports in all files together, once public imports are spelled out.
const MAX_IMPORTS: usize = 1_000_000;

type Find<'f> = dyn FnMut(&str) -> Result<Option<FileDescriptorProto>> + 'f;

/// The files, each after its imports, in an order that does not depend on that of `roots`.
///
/// Public imports are replaced by plain ones. prost-reflect follows them only one step, and
/// recurses without end on some.
pub fn gather(roots: &[String], find: &mut Find) -> Result<Vec<FileDescriptorProto>> {
    let mut gatherer = Gatherer { find, done: HashMap::default(), open: Vec::new(), imports: 0 };
    roots.iter().try_for_each(|name| gatherer.visit(name))?;
    let mut done: Vec<_> = gatherer.done.into_values().collect();
    done.sort_by(|a, b| (a.height, a.file.name()).cmp(&(b.height, b.file.name())));
    Ok(done.into_iter().map(|done| *done.file).collect())
}

struct Gatherer<'g> {
    find: &'g mut Find<'g>,
    done: HashMap<String, Done>,
    /// The chain of files that led to the current one.
    open: Vec<String>,
    imports: usize,
}

struct Done {
    file: Box<FileDescriptorProto>,
    /// The length of the longest chain of imports from here.
    height: usize,
    /// The other files that importing this one brings.
    exports: BTreeSet<String>,
}

impl Gatherer<'_> {
    fn visit(&mut self, name: &str) -> Result<()> {
        if self.done.contains_key(name) {
            return Ok(());
        }
        if self.open.iter().any(|open| open == name) {
            return refuse(format!("imports form a cycle: {} -> {name}", self.open.join(" -> ")));
        }
        check_height(self.open.len())?;
        let Some(file) = (self.find)(name)?.map(Box::new) else {
            let Some(importer) = self.open.last() else {
                return refuse(format!("{name} was not found"));
            };
            let reason = format!("{importer} imports {name}, which was not found");
            return Err(Error::MissingImport(escape(&reason)));
        };
        self.open.push(name.to_owned());
        file.dependency.iter().try_for_each(|import| self.visit(import))?;
        self.open.pop();
        self.finish(name, file)
    }

    fn finish(&mut self, name: &str, mut file: Box<FileDescriptorProto>) -> Result<()> {
        let public: BTreeSet<_> = std::mem::take(&mut file.public_dependency).into_iter().collect();
        let (mut visible, mut exports, mut height) = (BTreeSet::new(), BTreeSet::new(), 0);
        for (index, import) in (0..).zip(&file.dependency) {
            let imported = &self.done[import];
            self.imports += 1 + imported.exports.len();
            if self.imports > MAX_IMPORTS {
                return refuse(format!("the schema has more than {MAX_IMPORTS} imports"));
            }
            let brought = imported.exports.iter().chain([import]);
            visible.extend(brought.clone().cloned());
            exports.extend(brought.filter(|_| public.contains(&index)).cloned());
            height = height.max(imported.height + 1);
        }
        check_height(height)?;
        file.dependency = visible.into_iter().collect();
        self.done.insert(name.to_owned(), Done { file, height, exports });
        Ok(())
    }
}

fn check_height(height: usize) -> Result<()> {
    if height > MAX_HEIGHT {
        return refuse(format!("a chain of imports is longer than {MAX_HEIGHT} files"));
    }
    Ok(())
}
